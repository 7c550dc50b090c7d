"""A standalone cluster on loopback, and the files that real clusters use."""

import json
import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pyspark
import pytest

from mser_ocr.tables.output import Output
from tests.pipeline.faults import inject_decoder_faults, wait_for_parts, write_slow_images
from tests.support import BIN, REPOSITORY, get_image_texts, query_rows, write_file

SPARK_HOME = Path(pyspark.__file__).parent
DISCOVERY_SCRIPT = REPOSITORY / "conf/discover-gpus.sh"
ENTRY_POINT = REPOSITORY / "docker/entrypoint.sh"


def write_script(path, body):
    write_file(path, f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def gpu_env(tmp_path):
    """Two made-up GPUs, for the real discovery script."""
    script = (
        'case "$3" in --id=0) echo GPU-a;; --id=1) echo GPU-b;; *) echo GPU-a; echo GPU-b;; esac'
    )
    write_script(tmp_path / "bin/nvidia-smi", script)
    env = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    return env | {
        "PATH": f"{tmp_path}/bin:{BIN}:{env['PATH']}",
        "MSER_OCR_GPU_LOCKS": str(tmp_path),
    }


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *psutil.Process(process.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


@contextmanager
def start_process(command, env, **options):
    process = subprocess.Popen(list(map(str, command)), env=env, **options)
    try:
        yield process
    finally:
        kill_tree(process)


def start_daemon(name, arguments, env, log):
    command = [SPARK_HOME / "bin/spark-class", f"org.apache.spark.deploy.{name}", *arguments]
    return start_process([*command, "--host", "127.0.0.1", "--webui-port", 0], env, stderr=log)


def test_a_standalone_cluster_survives_the_loss_of_a_worker(tmp_path, gpu_env):
    expected = write_slow_images(tmp_path, 32)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    master_url = f"spark://127.0.0.1:{port}"
    env = gpu_env | inject_decoder_faults(tmp_path)
    env |= {
        "SPARK_HOME": str(SPARK_HOME),
        "SPARK_SCALA_VERSION": "2.13",
        # The optimizing compiler costs more than it saves in so short a test.
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "SPARK_WORKER_OPTS": "-Dspark.worker.resource.gpu.amount=1 "
        f"-Dspark.worker.resource.gpu.discoveryScript={DISCOVERY_SCRIPT}",
    }
    properties = {
        "executor.cores": 1,
        "executor.memory": "512m",
        "task.resource.gpu.amount": 1,
        "dynamicAllocation.minExecutors": 2,
        "dynamicAllocation.maxExecutors": 2,
        "executorEnv.HOME": "/nonexistent",
        "log.level": "ERROR",
        "ui.enabled": "false",
    }
    # Planning on Spark SQL is slow to warm up, and has its own test.
    write_file(tmp_path / "settings.toml", '[spark]\nsql_engine = "duckdb"')
    command = [BIN / "spark-submit", "--master", master_url]
    command += ["--properties-file", REPOSITORY / "conf/gpu-cluster.conf"]
    command += [f"--conf=spark.{name}={value}" for name, value in properties.items()]
    command += [REPOSITORY / "jobs/extract_text.py", tmp_path / "in", tmp_path / "out"]
    command += ["--shard-size", 1, "--device", "cpu", "--config", tmp_path / "settings.toml"]
    with ExitStack() as stack:
        log = stack.enter_context((tmp_path / "daemons.log").open("w"))
        stack.enter_context(start_daemon("master.Master", ["--port", port], env, log))
        workers = []
        for index in "01":
            arguments = ["--cores", 1, "--memory", "1g", "--work-dir", tmp_path / index, master_url]
            worker_env = env | {"CUDA_VISIBLE_DEVICES": index}
            worker = start_daemon("worker.Worker", ["--port", 0, *arguments], worker_env, log)
            workers.append(stack.enter_context(worker))
        driver_log = stack.enter_context((tmp_path / "driver.log").open("w"))
        job = stack.enter_context(start_process(command, env, stderr=driver_log))
        wait_for_parts(job, tmp_path / "out", 16)
        kill_tree(workers[0])
        assert job.wait() == 0
    assert get_image_texts(tmp_path / "out") == expected
    assert query_rows(tmp_path / "out", "SELECT count(*) FROM stored_images") == [(32,)]
    summary = Output.open(str(tmp_path / "out")).read_json("runs/extract/run=1/summary.json")
    assert {device.rpartition(" ")[2] for device in summary["devices"]} == {"GPU-a", "GPU-b"}
    # A lost executor is logged at ERROR, and each of its tasks at WARN.
    driver_text = (tmp_path / "driver.log").read_text()
    assert "Lost executor" in driver_text
    assert "Lost task" not in driver_text


def test_executors_that_see_the_same_gpus_get_different_ones(gpu_env):
    def start_executor():
        command = ["sh", "-c", f"{DISCOVERY_SCRIPT}; exec cat"]
        env = gpu_env | {"MSER_OCR_EXECUTOR_GPUS": "1"}
        return start_process(command, env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    with ExitStack() as stack:
        executors = [stack.enter_context(start_executor()) for _ in range(3)]
        addresses = [json.loads(executor.stdout.readline())["addresses"] for executor in executors]
    assert sorted(addresses) == [[], ["GPU-a"], ["GPU-b"]]


@pytest.mark.parametrize(
    ("visible", "expected"), [(None, ["GPU-a", "GPU-b"]), ("GPU-b", ["GPU-b"]), ("", [])]
)
def test_discovery_lists_the_visible_gpus(gpu_env, visible, expected):
    env = gpu_env | ({} if visible is None else {"CUDA_VISIBLE_DEVICES": visible})
    assert json.loads(subprocess.check_output(DISCOVERY_SCRIPT, env=env))["addresses"] == expected


def test_the_image_entry_point_starts_drivers_and_executors(tmp_path):
    for program in ("java", "spark-submit"):
        write_script(tmp_path / "bin" / program, 'printf "%s\\n" "$@"')
    names = "APPLICATION_ID DRIVER_URL DRIVER_BIND_ADDRESS RESOURCE_PROFILE_ID EXECUTOR_ID"
    names += " EXECUTOR_CORES EXECUTOR_MEMORY EXECUTOR_POD_IP EXECUTOR_POD_NAME"
    env = os.environ | {f"SPARK_{name}": name for name in names.split()}
    env |= {"SPARK_HOME": str(tmp_path), "JAVA_HOME": str(tmp_path)}
    options = [f"-Doption={number} x" for number in range(12)]
    env |= {f"SPARK_JAVA_OPT_{number}": option for number, option in enumerate(options)}

    def run_entry_point(*arguments):
        return subprocess.check_output([ENTRY_POINT, *arguments], env=env, text=True).splitlines()

    executor = run_entry_point("executor")
    assert executor[:12] == options
    assert executor[executor.index("--podName") + 1] == "EXECUTOR_POD_NAME"
    assert run_entry_point("driver", "job.py", "a b")[-2:] == ["job.py", "a b"]
    assert run_entry_point("echo", "other") == ["other"]
