"""The peer, for side_by_side.py. Runs in an environment that has rapidocr and openvino."""

import sys

# OpenVINO reports usage unless its telemetry package cannot be imported.
sys.modules["openvino_telemetry"] = None

import cv2  # noqa: E402
from rapidocr import EngineType, RapidOCR  # noqa: E402


def load_peer(float32):
    cv2.setNumThreads(1)
    engine = RapidOCR(
        params={
            **{f"{step}.engine_type": EngineType.OPENVINO for step in ("Det", "Cls", "Rec")},
            "EngineConfig.openvino.inference_num_threads": 1,
            # Its default is float32. Left to choose, OpenVINO takes the quicker bfloat16.
            "EngineConfig.openvino.inference_precision_hint": "f32" if float32 else None,
            "Global.log_level": "critical",
        }
    )

    def read_image(path):
        result = engine(path)
        detections = zip(result.txts, result.boxes, strict=True) if result.txts else ()
        return [{"text": text, "quad": box.ravel().tolist()} for text, box in detections]

    return lambda paths: [read_image(path) for path in paths]
