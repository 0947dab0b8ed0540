"""Every fault, by name. Each is a coroutine that has healed what can be healed by the time it returns."""

import asyncio
from dataclasses import replace

import orjson

from berth.config.model import FitArgs, Profile
from berth.events import Topic
from berth_cli.live.stack import STAGES
from tests.simulation.api_server import status

FAULTS = {}
_PIPELINE = [Topic.CLUSTER, Topic.BATCHES, Topic.CANDIDATES, Topic.DECISIONS, Topic.OUTCOMES]
# Safety rests on `cluster` and `decisions`, so they get the most trouble.
_TOPICS = [*_PIPELINE, Topic.SNAPSHOTS, *[Topic.CLUSTER, Topic.DECISIONS] * 2]
_WATCHED = ["pods", "pods", "pods", "nodes", "persistentvolumes", "persistentvolumeclaims"]


def fault(function):
    FAULTS[function.__name__] = function
    return function


def is_bind(call):
    return call.target.endswith("/binding")


def is_placement(call):
    return call.verb == "append" and any(b'"placements":[{' in value for value in call.body)


def _is_write(call):
    return call.verb in ("POST", "PATCH", "DELETE") and "/events" not in call.target


def _a_while(sim):
    """Too short for a takeover, past a takeover, or past the Lease."""
    return sim.random.uniform(*sim.random.choice([(0.2, 5), (6.5, 9.5), (6.5, 9.5), (15.5, 18)]))


def _victim(sim):
    stage = sim.random.choice(STAGES)
    hosts = sim.active(stage) or sim.hosts
    return sim.random.choice(hosts) if hosts else None


async def _meddle(sim, applies, change, chance=0.5):
    def meddler(call):
        if applies(call) and sim.random.random() < chance:
            change(call)

    with sim.network.meddling(meddler):
        await asyncio.sleep(sim.random.uniform(1, 6))


async def _meddle_with_appends(sim, change, chance=0.3):
    topic = sim.random.choice(_TOPICS)
    sim.note(f"on {topic}")
    await _meddle(sim, lambda call: (call.verb, call.target) == ("append", topic), change, chance)


async def caught_in_flight(sim, applies, seconds, patience=5):
    """Hold up the next such call for that long. Returns its sender, or None if there was no such call."""
    caught = asyncio.get_running_loop().create_future()

    def meddler(call):
        if not caught.done() and applies(call):
            call.delay += seconds
            sim.note(f"{call.verb} {call.target} will take {seconds:.1f} s")
            caught.set_result(call.process)

    with sim.network.meddling(meddler):
        await asyncio.wait([caught], timeout=patience)
    return caught.result() if caught.done() else None


async def _stall(sim, host, seconds):
    if host in sim.hosts:
        sim.note(f"{host.name} stalls for {seconds:.1f} s")
        host.stall()
        await asyncio.sleep(seconds)
        host.resume()


async def _crash(sim, host):
    if host in sim.hosts:
        sim.kill(host)
        await asyncio.sleep(sim.random.uniform(0, 8))
        sim.start_again(host)


async def _restart(sim, host):
    if host in sim.hosts:
        await sim.stop(host)
        sim.start_again(host)


@fault
async def crash(sim):
    await _crash(sim, _victim(sim))


@fault
async def crash_with_a_call_in_flight(sim):
    await _crash(sim, await caught_in_flight(sim, sim.random.choice([is_placement, is_bind]), _a_while(sim)))


@fault
async def clean_restart(sim):
    await _restart(sim, _victim(sim))


@fault
async def stall(sim):
    await _stall(sim, _victim(sim), _a_while(sim))


@fault
async def stall_with_an_append_in_flight(sim):
    topic, seconds = sim.random.choice(_PIPELINE), _a_while(sim)
    applies = sim.random.choice([is_placement, lambda call: (call.verb, call.target) == ("append", topic)])
    await _stall(sim, await caught_in_flight(sim, applies, seconds), seconds)


@fault
async def stall_with_a_request_in_flight(sim):
    seconds = _a_while(sim)
    applies = sim.random.choice([is_bind, _is_write, lambda call: call.verb in ("GET", "PUT")])
    await _stall(sim, await caught_in_flight(sim, applies, seconds), seconds)


@fault
async def two_active_copies(sim):
    """A copy loses its place in the group, and works on unaware."""
    if host := _victim(sim):
        sim.broker.miss_heartbeats(host)
        await asyncio.sleep(sim.random.uniform(7, 11))
        if host in sim.hosts:
            sim.broker.resume_heartbeats(host)


@fault
async def duplicated_records(sim):
    for _ in range(5):
        topic = sim.random.choice(_TOPICS)
        if records := sim.broker.topics[topic].records[-sim.random.choice([1, 5, 1000]) :]:
            record = sim.random.choice(records)
            sim.note(f"{topic} gets record {record.offset} again")
            sim.broker.store(topic, [record.value])
        await asyncio.sleep(sim.random.random())


@fault
async def delayed_appends(sim):
    await _meddle_with_appends(sim, lambda call: setattr(call, "delay", sim.random.uniform(0, 12)))


@fault
async def delayed_reads(sim):
    seconds = _a_while(sim)
    for _ in range(3):
        sim.broker.held_back[_victim(sim), sim.random.choice(_PIPELINE)] = sim.time + seconds
    await asyncio.sleep(seconds)


@fault
async def lost_records(sim):
    """The writer is told that they are stored, but readers find them empty."""
    await _meddle_with_appends(sim, lambda call: setattr(call, "body", [b""] * len(call.body)))


@fault
async def garbage_records(sim):
    for topic in Topic:
        stranger = {"format": 1, "writer": "stranger", "time": 0, "term": 10**6, "event": {"type": "facts"}}
        garbage = [b"", b"\xff\x00", b"[]", b'{"format":99}', orjson.dumps(stranger)]
        sim.broker.store(topic, [sim.random.choice(garbage)])


@fault
async def failed_appends_that_were_stored(sim):
    def fail(call):
        call.body, call.reply_lost = call.body[: sim.random.randint(1, len(call.body))], True

    await _meddle_with_appends(sim, fail)


@fault
async def broker_outage(sim):
    await _meddle(sim, lambda call: call.verb.islower(), lambda call: setattr(call, "dropped", True), 1)


@fault
async def all_topics_deleted(sim):
    sim.broker.delete_everything()


@fault
async def one_topic_deleted(sim):
    topic = sim.random.choice(_TOPICS)
    sim.note(f"{topic} is deleted")
    sim.broker.delete(topic)


@fault
async def unneeded_records_trimmed(sim):
    for topic, partition in sim.broker.topics.items():
        sim.broker.trim(topic, partition.needed_from)
    await _restart(sim, _victim(sim))


@fault
async def needed_records_trimmed(sim):
    for topic, partition in sim.broker.topics.items():
        sim.broker.trim(topic, sim.random.randint(0, len(partition.records) + 2))
        sim.note(f"{topic} is trimmed to {partition.span}")
    await _restart(sim, _victim(sim))


@fault
async def lost_replies(sim):
    applies = sim.random.choice([is_bind, lambda call: call.verb.isupper()])
    await _meddle(sim, applies, lambda call: setattr(call, "reply_lost", True), 0.7)


@fault
async def slow_writes(sim):
    await _meddle(sim, _is_write, lambda call: setattr(call, "delay", sim.random.uniform(0, 12)))


@fault
async def refusing_webhook(sim):
    refusal = status(
        sim.random.choice([400, 403, 404, 409, 500]), 'admission webhook "no" denied the request'
    )
    applies = sim.random.choice([is_bind, _is_write])
    await _meddle(sim, applies, lambda call: setattr(call, "refusal", refusal), 0.9)


@fault
async def api_outage(sim):
    refusal = sim.random.choice([None, status(503, "shutting down"), status(429, "too many requests")])

    def refuse(call):
        if call.verb.isupper():
            call.refusal, call.dropped = refusal, not refusal

    expire = sim.random.random() < 0.5
    with sim.network.meddling(refuse):
        for plural in sim.api.collections:
            sim.api.cut_watches(plural)
        await asyncio.sleep(_a_while(sim))
    for plural in sim.api.collections if expire else ():
        sim.api.cut_watches(plural, expire=True)


@fault
async def lagging_watch(sim):
    plural, seconds = sim.random.choice(_WATCHED), _a_while(sim)
    sim.note(f"{plural} lag for {seconds:.1f} s")
    sim.api.collections[plural].lagging_until = sim.time + seconds
    await asyncio.sleep(seconds)


@fault
async def expired_watch(sim):
    plural, seconds = sim.random.choice(_WATCHED), sim.random.uniform(0, 4)
    sim.note(f"{plural} lag for {seconds:.1f} s, then expire")
    sim.api.collections[plural].lagging_until = sim.time + seconds + 0.01
    await asyncio.sleep(seconds)
    sim.api.cut_watches(plural, expire=True)


@fault
async def lease_deleted(sim):
    for key in list(sim.api["leases"]):
        sim.api.remove("leases", key)


@fault
async def configuration_change(sim):
    packing = sim.config.profiles["berth"].fit.strategy == "MostAllocated"
    profile = Profile(fit=FitArgs("LeastAllocated" if packing else "MostAllocated"))
    sim.config = replace(sim.config, profiles={"berth": profile})
    for host in sim.running("watcher"):
        await _restart(sim, host)
        await asyncio.sleep(sim.random.uniform(0, 2))
