"""Reads kube-scheduler's own configuration file, so that standing in for it takes no rewriting."""

from dataclasses import replace
from pathlib import Path

from berth.config.arguments import ARGUMENTS
from berth.config.document import ALL_NODES_ARE_SCORED, Configuration, PluginConfig, ProfileSection, ignored
from berth.config.model import Config, Profile
from berth.config.plugins import Plugins, require_plugin
from berth.manifest.documents import load_documents
from berth.manifest.errors import BadDocument, BadField

MAX_BYTES = 2**20


class ConfigError(Exception):
    """The configuration cannot be used. The message names the file and the field."""


def load_config(path: Path | None, name: str | None) -> tuple[Config, list[str]]:
    """The configuration, and a notice for each setting that is accepted but has no effect.

    `name` is the scheduler name asked for on the command line, if any.
    """
    if path is None:
        return Config({name or "berth": Profile()}), []
    notices: list[str] = []
    try:
        config = _config(Configuration.parse(_document(path), closed=True), name, notices)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except (BadDocument, BadField) as error:
        raise ConfigError(f"{path}: {error}") from None
    return config, [f"{path}: {notice}" for notice in notices]


def _document(path: Path) -> object:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise BadField("", f"is larger than {MAX_BYTES:,} bytes")
    documents = load_documents(data)
    if len(documents) != 1:
        raise BadField("", f"should hold one KubeSchedulerConfiguration, but has {len(documents)} documents")
    return documents[0]


def _config(document: Configuration, name: str | None, notices: list[str]) -> Config:
    if document.extenders:
        # An extender's only name is its URL, which may carry a password or a token.
        address = str(document.extenders[0].get("urlPrefix", "")).partition("?")[0].rpartition("@")[2]
        raise BadField("extenders[0]", f"Berth cannot call the extender {address}".rstrip())
    if document.pod_max_backoff_seconds < document.pod_initial_backoff_seconds:
        raise BadField("podMaxBackoffSeconds", "should not be less than podInitialBackoffSeconds")
    notices += document.notices()
    sections = document.profiles or (ProfileSection(),)
    names = _scheduler_names(sections, name)
    config = Config(
        profiles={
            names[index]: _profile(section, f"profiles[{index}]", notices)
            for index, section in enumerate(sections)
        },
        initial_backoff_seconds=document.pod_initial_backoff_seconds,
        max_backoff_seconds=document.pod_max_backoff_seconds,
        lease_name=document.leader_election.resource_name,
    )
    return replace(
        config, lease_namespace=document.leader_election.resource_namespace or config.lease_namespace
    )


def _scheduler_names(sections: tuple[ProfileSection, ...], wanted: str | None) -> list[str]:
    if len(sections) == 1 and sections[0].scheduler_name is None:
        return [wanted or "default-scheduler"]
    names: list[str] = []
    for index, section in enumerate(sections):
        field = f"profiles[{index}].schedulerName"
        if section.scheduler_name is None:
            raise BadField(field, "is required when there are several profiles")
        if section.scheduler_name in names:
            raise BadField(field, f"{section.scheduler_name} already has a profile")
        names.append(section.scheduler_name)
    if wanted and wanted not in names:
        raise BadField("profiles", f"--name is {wanted}, but the profiles are for {', '.join(names)}")
    return names


def _profile(section: ProfileSection, field: str, notices: list[str]) -> Profile:
    plugins = Plugins(section.plugins, f"{field}.plugins")
    notices += section.given({"percentageOfNodesToScore": ALL_NODES_ARE_SCORED}, under=f"{field}.")
    notices += plugins.notices()
    profile = Profile(
        filters=plugins.filters(),
        weights=plugins.weights(),
        preemption="DefaultPreemption" in plugins.at("postFilter"),
    )
    configured = set()
    for index, entry in enumerate(section.plugin_config):
        entry_field = f"{field}.pluginConfig[{index}]"
        if entry.name in configured:
            raise BadField(f"{entry_field}.name", f"{entry.name} is configured twice")
        configured.add(entry.name)
        profile = _with_arguments(profile, entry, entry_field, notices)
    return profile


def _with_arguments(profile: Profile, entry: PluginConfig, field: str, notices: list[str]) -> Profile:
    if entry.name not in ARGUMENTS:
        require_plugin(entry.name, f"{field}.name")
        notices.append(ignored(field, f"{entry.name} takes no arguments"))
        return profile
    arguments = ARGUMENTS[entry.name].parse(entry.args, f"{field}.args", closed=True)
    if arguments.kind not in (None, f"{entry.name}Args"):
        raise BadField(f"{field}.args.kind", f"should be {entry.name}Args")
    notices += arguments.given(arguments.meaningless, under=f"{field}.args.")
    return arguments.applied_to(profile)
