import subprocess
import sys

SCRIPT = """
import sys
from pathlib import Path
import fewfit
from fewfit.analyses.encoders import EncoderUnderTest
from fewfit.features.encoder import Encoder
from fewfit.report.episode_tables import long_table

encoder = EncoderUnderTest("tiny", Encoder.read(Path(sys.argv[1])))
scores = fewfit.episodes(encoder, sys.argv[2], way=3, query=3, episodes=20, device="cpu")
long_table(scores)
print("torch" in sys.modules, scores.results[0].accuracy)
"""


def test_a_compiled_network_is_scored_without_torch_as_it_is_with_it(tiny_encoder, data, tmp_path):
    import fewfit

    tiny_encoder.write(tmp_path)
    command = [sys.executable, "-c", SCRIPT, tmp_path, data]
    imported, accuracy = subprocess.check_output(command, text=True).split()
    (expected,) = fewfit.episodes(
        tiny_encoder.backbone(), data, way=3, query=3, episodes=20
    ).results
    assert imported == "False" and abs(float(accuracy) - expected.accuracy) < 0.02
