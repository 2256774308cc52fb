import os
import subprocess
import sys


def test_the_first_run_says_that_it_compiles_and_after_warmup_nothing_does(tmp_path, examples):
    def errors_of(*arguments):
        command, environment = (
            [sys.executable, "-m", "fastaeg", *arguments],
            {"FASTAEG_CACHE_DIR": str(tmp_path)},
        )
        return subprocess.run(
            command, env=os.environ | environment, capture_output=True, text=True, check=True
        ).stderr

    assert "Compiling" not in errors_of("info")
    assert errors_of("warmup").count("Compiling") == 1
    assert (
        errors_of("predict", examples)
        == errors_of("predict", examples, "--model", "paper", "--every", "2")
        == ""
    )
