# A small cluster to try the job on. Set MINIO_PASSWORD (eight characters or more), then:
#   docker compose -f docker/compose.yaml run --build --rm extract
name: mser-ocr

x-spark: &spark
  build: { context: .., dockerfile: docker/Dockerfile, target: cpu }
  environment:
    AWS_ENDPOINT_URL: http://minio:9000
    AWS_ACCESS_KEY_ID: mser-ocr
    AWS_SECRET_ACCESS_KEY: ${MINIO_PASSWORD:?choose a password for MinIO}
    AWS_DEFAULT_REGION: us-east-1

services:
  minio:
    image: ${MINIO_IMAGE:-quay.io/minio/minio}
    # A directory at the top of the data directory is a bucket.
    entrypoint: [sh, -c, "mkdir -p /data/tables && exec minio server /data"]
    environment:
      MINIO_ROOT_USER: mser-ocr
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD:?choose a password for MinIO}
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["minio:/data"]

  master:
    <<: *spark
    command: spark-class org.apache.spark.deploy.master.Master --host master
    ports: ["127.0.0.1:8080:8080"]

  worker:
    <<: *spark
    command: >
      spark-class org.apache.spark.deploy.worker.Worker
      --cores 4 --work-dir /tmp/work spark://master:7077
    depends_on: [master]
    deploy: { replicas: 2 }

  extract:
    <<: *spark
    profiles: [job]
    entrypoint:
      - sh
      - -c
      - >
        exec spark-submit --master spark://master:7077 --conf spark.driver.host=$$(hostname -i)
        --properties-file /opt/mser-ocr/conf/cpu-cluster.conf /opt/mser-ocr/jobs/extract_text.py "$$@"
      - extract
    command: [/opt/mser-ocr/examples/listings.csv, "s3://tables/demo"]
    depends_on: [worker, minio]

volumes:
  minio:
