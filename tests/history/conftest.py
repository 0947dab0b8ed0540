import pytest

from tests.history.histories import record_story


@pytest.fixture
async def story(tmp_path):
    await record_story(tmp_path / "story.db")
    return tmp_path / "story.db"


@pytest.fixture
def small_scale(monkeypatch):
    """Snapshots, checkpoints and deferrals every few records, so that short histories have many."""
    monkeypatch.setattr("berth_watcher.stage.SNAPSHOT_AFTER_RECORDS", 15)
    monkeypatch.setattr("berth_replica_assigner.stage._CHECKPOINT_EVERY_RECORDS", 9)
    monkeypatch.setattr("berth_replica_assigner.batches._EFFORT_PER_STEP", 1500)
