#!/usr/bin/env bash
# Spark on Kubernetes starts an image with the argument `driver` or `executor`. The PyPI package
# omits the entry point that handles them. Any other command runs unchanged.
set -euo pipefail

case ${1:-} in
driver)
    exec "$SPARK_HOME/bin/spark-submit" --deploy-mode client \
        --conf "spark.driver.bindAddress=$SPARK_DRIVER_BIND_ADDRESS" \
        --conf "spark.executorEnv.SPARK_DRIVER_POD_IP=$SPARK_DRIVER_BIND_ADDRESS" "${@:2}"
    ;;
executor)
    # The driver passes each JVM option in a variable, numbered from 0.
    java_options=()
    while name=SPARK_JAVA_OPT_${#java_options[@]}; [[ -v $name ]]; do
        java_options+=("${!name}")
    done
    class_path=
    for entry in "${SPARK_CONF_DIR:-}" "${HADOOP_CONF_DIR:-}" "${SPARK_CLASSPATH:-}" \
        "$SPARK_HOME/jars/*" "${SPARK_EXTRA_CLASSPATH:-}" "${SPARK_DIST_CLASSPATH:-}"; do
        class_path+=${entry:+$entry:}
    done
    exec "${JAVA_HOME:+$JAVA_HOME/bin/}java" "${java_options[@]}" -cp "$class_path$PWD" \
        "-Xms$SPARK_EXECUTOR_MEMORY" "-Xmx$SPARK_EXECUTOR_MEMORY" \
        org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBackend \
        --app-id "$SPARK_APPLICATION_ID" --driver-url "$SPARK_DRIVER_URL" \
        --executor-id "$SPARK_EXECUTOR_ID" --cores "$SPARK_EXECUTOR_CORES" \
        --hostname "$SPARK_EXECUTOR_POD_IP" --podName "$SPARK_EXECUTOR_POD_NAME" \
        --resourceProfileId "$SPARK_RESOURCE_PROFILE_ID"
    ;;
*)
    exec "$@"
    ;;
esac
