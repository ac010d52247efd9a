"""Today's tool opens the recording and the baseline that are kept from each release."""

import unittest

from support.scripts import BENCH, require

from releases.installs import HERE, listed
from releases.recordings import RecordingTest

require(files=(BENCH,))


class ReleasedFiles(RecordingTest):
    def test_recordings(self) -> None:
        for version in listed():
            self.assert_recording_is_used(BENCH, HERE / version)

    def test_baselines(self) -> None:
        for version in listed():
            self.assert_baseline_is_used(BENCH, HERE / version)


if __name__ == "__main__":
    unittest.main()
