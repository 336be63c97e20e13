import numpy as np
import pytest


@pytest.fixture(scope="session")
def pictures():
    """Six classes of eight 16 px images: a pattern each, under noise."""
    random = np.random.default_rng(0)
    labels = np.arange(6).repeat(8)
    patterns = random.uniform(40, 215, (6, 4, 4, 3)).repeat(4, 1).repeat(4, 2)
    noisy = patterns[labels] + random.normal(0, 20, (48, 16, 16, 3))
    return noisy.clip(0, 255).astype(np.uint8), labels
