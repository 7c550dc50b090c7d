"""Image degradation and colour augmentation."""

import random

import cv2
import numpy as np


def degrade_image(image: np.ndarray, scale: float, rng: random.Random) -> np.ndarray:
    """Apply blur, noise and JPEG at `scale` times the size, then restore the size."""
    height, width = image.shape[:2]
    if rng.random() < 0.3 * scale:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 0.9))
    if scale < 1:
        reduced_size = max(2, round(width * scale)), max(2, round(height * scale))
        is_aliased = scale > 0.4 and rng.random() < 0.25
        interpolation = cv2.INTER_LINEAR if is_aliased else cv2.INTER_AREA
        image = cv2.resize(image, reduced_size, interpolation=interpolation)
    if rng.random() < 0.15:
        image = cv2.addWeighted(image, 1.8, cv2.GaussianBlur(image, (0, 0), 1), -0.8, 0)
    if rng.random() < 0.15:
        noise = np.empty(image.shape[:2], np.int16)
        cv2.randn(noise, np.zeros(1), np.array([rng.uniform(1, 8)]))
        image = cv2.add(image, cv2.merge([noise] * 3), dtype=cv2.CV_8U)
    if rng.random() < 0.6:
        quality = [cv2.IMWRITE_JPEG_QUALITY, rng.randint(35 if scale > 0.6 else 65, 95)]
        image = np.asarray(cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_COLOR))
    return cv2.resize(image, (width, height))


def recolour_image(image: np.ndarray, rng: random.Random) -> np.ndarray:
    """Permute, desaturate and invert channels, so that few real images are not memorised."""
    mix = np.eye(3)[rng.sample(range(3), 3) if rng.random() < 0.5 else [0, 1, 2]]
    grey = rng.choice((0, 0, rng.random()))
    gain = rng.uniform(0.55, 1.15) * (-1 if rng.random() < 0.2 else 1)
    mix = gain * (mix * (1 - grey) + grey / 3)
    offsets = [128 * (1 - gain) + rng.uniform(-18, 18) for _ in range(3)]
    return cv2.transform(image, np.column_stack([mix, offsets]))
