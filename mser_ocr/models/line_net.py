"""The detector network: maps of text position, line height and line angle."""

from torch import Tensor, nn

from mser_ocr.models.layers import Conv, Merge, QuantStub, Residual

STRIDE = 4
CHANNELS = 8

# Output channels. The centre band takes four, one for each 2×2 px quarter of a cell.
BAND = slice(0, 4)
BODY = 4
LOG_HEIGHT = 5
DOUBLE_ANGLE = slice(6, 8)

UNIT_HEIGHT = 24.0
# The band is this fraction of a line's height, and stops this many heights short of either end.
BAND_SHARE = 0.44
BAND_INSET = 0.2


class LineNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        half = (2, 2)
        self.entry = QuantStub(ceiling=2, zero=128, gain=1 / 64)
        self.stages = nn.ModuleList(
            [
                nn.Sequential(Conv(3, 32, (6, 6), (STRIDE, STRIDE)), Residual(32)),
                nn.Sequential(Conv(32, 64, stride=half), Residual(64), Residual(64)),
                nn.Sequential(Conv(64, 96, stride=half), Residual(96), Residual(96)),
                nn.Sequential(
                    Conv(96, 128, stride=half), Residual(128), Residual(128, dilation=(2, 2))
                ),
            ]
        )
        self.narrow = nn.ModuleList([Conv(128, 96, (1, 1)), Conv(64, 64, (1, 1)), nn.Identity()])
        self.merge = nn.ModuleList(Merge() for _ in self.narrow)
        self.blend = nn.ModuleList([Conv(96, 64), Conv(64, 32), Conv(32, 32)])
        self.head = nn.Conv2d(32, CHANNELS, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        """Map RGB values of 0 to 255 to the output channels at a quarter of the size."""
        x = self.entry(pixels)
        levels = []
        for stage in self.stages:
            x = stage(x)
            levels.append(x)
        for step, level in enumerate(levels[-2::-1]):
            x = self.blend[step](self.merge[step](self.narrow[step](x), level))
        maps: Tensor = self.head(x)
        return maps
