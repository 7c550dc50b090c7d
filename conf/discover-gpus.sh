#!/usr/bin/env bash
# Spark's GPU discovery script. It prints UUIDs, since CUDA and nvidia-smi can number GPUs differently.
#
# It lists the GPUs in CUDA_VISIBLE_DEVICES if that is set, and otherwise all that nvidia-smi sees.
# With MSER_OCR_EXECUTOR_GPUS=N it lists only N, which it locks until the calling process ends.
# Executors that see the same GPUs, as on YARN without isolation, would otherwise all use the first.
set -euo pipefail

if [[ ! -v CUDA_VISIBLE_DEVICES ]]; then
    uuids=$(nvidia-smi --query-gpu=uuid --format=csv,noheader)
elif [[ $CUDA_VISIBLE_DEVICES =~ ^[0-9][0-9,]*$ ]]; then
    uuids=$(nvidia-smi --query-gpu=uuid --format=csv,noheader --id="$CUDA_VISIBLE_DEVICES")
else
    uuids=${CUDA_VISIBLE_DEVICES//,/ }
fi

addresses=()
for uuid in $uuids; do
    if [[ -v MSER_OCR_EXECUTOR_GPUS ]]; then
        ((${#addresses[@]} < MSER_OCR_EXECUTOR_GPUS)) || break
        # A directory, since another user can open it although they cannot write to it.
        lock_path=${MSER_OCR_GPU_LOCKS:-/tmp}/mser-ocr-${uuid//\//-}.lock
        mkdir -p -m 755 "$lock_path"
        exec {lock}<"$lock_path"
        flock --nonblock "$lock" || continue
        tail --pid="$PPID" --sleep-interval=0.2 -f /dev/null >/dev/null 2>&1 &
        exec {lock}<&-
    fi
    addresses+=("\"$uuid\"")
done
IFS=,
echo "{\"name\": \"gpu\", \"addresses\": [${addresses[*]}]}"
