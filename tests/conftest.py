import os
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import boto3
import pytest

# Set before anything connects, so that no test can reach a real account or a metadata service.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing-secret",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    SPARK_LOCAL_IP="127.0.0.1",
    PYSPARK_PYTHON=sys.executable,
    # Optimising compilation costs a short-lived JVM more than it saves.
    SPARK_SUBMIT_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    SPARK_DAEMON_JAVA_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    OMP_NUM_THREADS="1",
)
with socket.create_server(("127.0.0.1", 0)) as listener:
    S3_PORT = listener.getsockname()[1]
os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{S3_PORT}"


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """A client of a server on loopback: MinIO if MINIO names its program, or else moto."""
    if minio := os.environ.get("MINIO"):
        data = tmp_path_factory.mktemp("minio")
        command = [minio, "server", "--quiet", "--address", f"127.0.0.1:{S3_PORT}", data]
    else:
        command = [Path(sys.executable).with_name("moto_server"), "-H127.0.0.1", f"-p{S3_PORT}"]
    account = {"MINIO_ROOT_USER": "testing", "MINIO_ROOT_PASSWORD": "testing-secret"}
    env = os.environ | account | {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    server = subprocess.Popen(
        command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    client = boto3.client("s3")
    for _ in range(60):
        try:
            client.list_buckets()
            break
        except Exception:
            time.sleep(0.5)
    yield client
    server.kill()
    server.wait()


@pytest.fixture
def bucket(s3):
    name = f"test-{uuid.uuid4().hex[:12]}"
    s3.create_bucket(Bucket=name)
    return name


@pytest.fixture(params=["local", "s3"])
def root(request, tmp_path):
    """An empty directory in each kind of store."""
    if request.param == "s3":
        return f"s3://{request.getfixturevalue('bucket')}/root"
    return str(tmp_path / "root")


@pytest.fixture(scope="session")
def cluster():
    """One local Spark for the tests that call a job in this process."""
    from mser_ocr.pipeline.spark import Cluster

    with Cluster() as shared:
        yield shared
