"""The permissions that docs/stages.md lists are enough, on a broker that denies the rest."""

import asyncio
import secrets
from functools import partial

import pytest

from berth.config.model import Config
from berth.events import Epoch, Facts, Opinion, Topic
from berth.extend import Verdict
from berth.extend.service import service_for
from berth.log.kafka import open_kafka
from berth.log.settings import KafkaSettings
from berth.runner.outlet import Outlet
from berth_testbed import eventually
from berth_testbed.secure_kafka import SecureKafka
from tests.extend.harness import policy
from tests.extend.test_observer import Notes
from tests.log import test_security as acl
from tests.log.test_security import as_user, grant  # noqa: F401

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def broker():
    with SecureKafka(dict.fromkeys(["notes", "policy"], acl.PASSWORD)) as broker:
        yield broker


@pytest.fixture
def stack():
    return f"acl-{secrets.token_hex(3)}"


async def test_an_observer_that_may_write_nothing_hears_an_inline_stage(broker, stack, as_user, grant):  # noqa: F811
    inline, notes = policy(lambda pod, nodes: Verdict()), Notes()
    notes.topics = [Topic.OPINIONS]
    async with open_kafka(KafkaSettings(broker.address, stack)) as log:
        watcher = Outlet(log, "watcher", Topic.CLUSTER)
        await watcher.open_term()
        await watcher.publish([Facts(epoch=Epoch("e", "c", 0), config=Config({}))], 1)
    for user, reads in (("notes", ["opinions"]), ("policy", ["cluster", "snapshots", "candidates"])):
        await grant(user, acl.DESCRIBE, "")
        await grant(user, acl.DESCRIBE_CONFIGS, "")
        await grant(user, acl.READ, "lanes", *reads)
        await grant(user, acl.READ, user, kind=acl.GROUP)
    await grant("policy", acl.WRITE, "opinions", "status", "dead-letters")

    # The second observer is shown only the second inline stage's opinion, so the first one's place was saved.
    for offset in range(2):
        notes.seen.clear()
        async with asyncio.TaskGroup() as tasks:
            running = [
                tasks.create_task(service_for(each).run(partial(open_kafka, as_user(each.name))))
                for each in (inline, notes)
            ]
            await eventually(lambda: notes.seen, 90)
            for task in running:
                task.cancel()
        assert [(type(each.event), each.offset) for each in notes.seen] == [(Opinion, offset)]
