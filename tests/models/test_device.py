import pytest
import torch

from mser_ocr.errors import UserError
from mser_ocr.models.device import Device, count_gpus


@pytest.fixture
def unusable_gpu(monkeypatch):
    """A GPU that the driver lists and torch has no kernels for."""

    def fail_kernel(*arguments, **options):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with ...")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", fail_kernel)
    count_gpus.cache_clear()
    yield
    count_gpus.cache_clear()


def test_auto_logs_why_a_gpu_is_unusable_and_selects_the_cpu(unusable_gpu, caplog):
    assert not Device.from_name("auto").is_gpu
    assert count_gpus() == 0
    assert "no kernel image is available" in caplog.text


@pytest.mark.parametrize(
    ("name", "reason"), [("cuda", "no kernel image"), ("cuda:1", "sees 1 GPUs")]
)
def test_a_requested_gpu_that_is_unusable_is_an_error(unusable_gpu, name, reason):
    with pytest.raises(UserError, match=reason):
        Device.from_name(name)
