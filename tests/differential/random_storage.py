"""Random classes, drivers, volumes and claims, and the pods' volumes that use them."""

from itertools import count

from tests.differential.dice import BETA_REGION, BETA_ZONE, HOST, REGION, ZONE, ZONES, manifest
from tests.differential.random_pods import node_term

STORAGE = "storage.k8s.io/v1"
DRIVER, METERED, EBS, GCE = (
    "disk.example.com",
    "metered.example.com",
    "ebs.csi.aws.com",
    "pd.csi.storage.gke.io",
)
CSI_ZONES = (
    "topology.ebs.csi.aws.com/zone",
    "topology.gke.io/zone",
    "topology.cinder.csi.openstack.org/zone",
)
IN_TREE_PLUGINS = [
    f"kubernetes.io/{name}" for name in ("aws-ebs", "gce-pd", "cinder", "azure-disk", "portworx-volume")
]
SELECTED_NODE = "volume.kubernetes.io/selected-node"
PROVISIONERS = {
    "local": "kubernetes.io/no-provisioner",
    "dynamic": DRIVER,
    "metered": METERED,
    "in-tree": "kubernetes.io/aws-ebs",
    "immediate": DRIVER,
}
FAULTS = (
    "missing",
    "missing",
    "lost",
    "terminating",
    "immediate",
    "classless",
    "unknown class",
    "prebound",
    "no volume",
)


class RandomStorage:
    def __init__(self, dice, nodes):
        self._dice, self._nodes, self._numbers = dice, nodes, count(1)
        self._claims = []
        # Pods with one of these wait for a volume controller, and none runs.
        self.unbound = set()
        self.objects = [self._class(name) for name in PROVISIONERS]
        self.objects += [self._csi_node(node) for node in nodes if dice.chance(0.85)]
        self.objects += [self._capacity() for _ in range(3)]
        self.objects += [
            manifest(STORAGE, "CSIDriver", name, spec={"storageCapacity": name == METERED})
            for name in (DRIVER, METERED)
        ]
        for _ in range(8):
            self._free_volume()

    def add_volumes(self, pod, *, placed):
        """A pod that is already `placed` has sound, bound claims only."""
        dice, (name, namespace) = self._dice, (pod["metadata"]["name"], pod["metadata"]["namespace"])
        volumes = []
        if not placed and dice.chance(0.4 if pod["spec"]["schedulerName"] == "no-binding" else 0.03):
            self._faulty_claim(f"claim-of-{name}", namespace, dice.choice(FAULTS))
            volumes.append({"persistentVolumeClaim": {"claimName": f"claim-of-{name}"}})
        if dice.wants("claims", 0.2):
            claims = dice.several(lambda: self._claim_for(namespace, placed))
            volumes += [{"persistentVolumeClaim": {"claimName": claim}} for claim in dict.fromkeys(claims)]
        if dice.wants("inline disks", 0.1):
            volumes.append(self._inline_disk())
        pod["spec"]["volumes"] = [{"name": f"v{index}", **volume} for index, volume in enumerate(volumes)]
        if not placed and dice.wants("ephemeral volumes", 0.05):
            template = {
                "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
            }
            pod["spec"]["volumes"].append({"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}})
            if dice.chance(0.85):
                claim = dice.pick(self._bound_claim, self._waiting_claim)(f"{name}-scratch", namespace)
                # If its pod got past VolumeBinding or is nominated, a claim of another owner makes upstream fail.
                if pod["spec"]["schedulerName"] == "no-binding" or "status" in pod or dice.chance(0.8):
                    claim["owner"] = name

    def _claim_for(self, namespace, placed):
        dice = self._dice
        known = [
            name
            for space, name in self._claims
            if space == namespace and not (placed and name in self.unbound)
        ]
        if known and dice.chance(0.3):
            return dice.choice(known)
        name = f"claim-{next(self._numbers)}"
        (self._bound_claim if placed or dice.chance(0.5) else self._waiting_claim)(name, namespace)
        self._claims.append((namespace, name))
        return name

    def _claim(self, name, namespace, annotations=(), **spec):
        spec = {
            "accessModes": [
                self._dice.pick("ReadWriteOnce", "ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod")
            ],
            "resources": {"requests": {"storage": self._dice.pick("1Gi", "2G", "5Gi", "9Gi")}},
            **spec,
        }
        claim = manifest(
            "v1", "PersistentVolumeClaim", name, namespace, {"annotations": dict(annotations)}, spec=spec
        )
        self.objects.append(claim)
        return claim

    def _bound_claim(self, name, namespace, volume=None):
        dice = self._dice
        if volume is None:
            volume = self._volume("immediate", claimRef={"namespace": namespace, "name": name})["metadata"][
                "name"
            ]
            if dice.chance(0.3):
                source = {"persistentVolumeName": volume}
                spec = {"attacher": DRIVER, "nodeName": dice.choice(self._nodes), "source": source}
                self.objects.append(manifest(STORAGE, "VolumeAttachment", volume, spec=spec))
        completed = {"pv.kubernetes.io/bind-completed": "yes"}
        return self._claim(name, namespace, completed, volumeName=volume, storageClassName="immediate")

    def _waiting_claim(self, name, namespace):
        dice = self._dice
        self.unbound.add(name)
        storage_class = dice.pick("local", "local", "dynamic", "metered", "metered", "in-tree")
        annotations = {SELECTED_NODE: dice.choice(self._nodes)} if dice.chance(0.1) else {}
        spec = dice.sometimes(0.1, volumeMode="Block", selector={"matchLabels": {"speed": "fast"}})
        if dice.chance(0.1):
            annotations["volume.beta.kubernetes.io/storage-class"] = storage_class
        else:
            spec["storageClassName"] = storage_class
        if dice.chance(0.1):
            self._volume(storage_class, claimRef={"namespace": namespace, "name": name})
        elif storage_class == "local":
            self._free_volume()
        return self._claim(name, namespace, annotations, **spec)

    def _faulty_claim(self, name, namespace, fault):
        match fault:
            case "lost":
                self._bound_claim(name, namespace, "vanished")["status"] = {"phase": "Lost"}
            case "no volume":
                self._bound_claim(name, namespace, "vanished")
            case "terminating":
                self._bound_claim(name, namespace)["terminating"] = True
            case "immediate" | "unknown class":
                self._claim(name, namespace, storageClassName=fault.replace(" ", "-"))
            case "classless":
                self._claim(name, namespace)
            case "prebound":
                volume = self._volume("immediate")["metadata"]["name"]
                self._claim(name, namespace, storageClassName="dynamic", volumeName=volume)

    def _free_volume(self):
        dice = self._dice
        volume = self._volume(
            dice.pick("local", "local", "local", "dynamic"), **dice.sometimes(0.1, volumeMode="Block")
        )
        volume |= dice.sometimes(0.9, status={"phase": "Available"}) | dice.sometimes(0.05, terminating=True)

    def _volume(self, storage_class, **spec):
        dice, number = self._dice, next(self._numbers)
        name = f"volume-{number}"
        labels = dice.sometimes(0.5, speed="fast")
        if dice.chance(0.3):
            labels[dice.pick(ZONE, BETA_ZONE)] = "__".join(dice.some(ZONES))
        if dice.chance(0.1):
            labels[dice.pick(REGION, BETA_REGION)] = dice.pick("eu", "eu", "us")
        if dice.chance(0.6):
            spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": dice.several(self._volume_term)}}
        source = dice.pick(
            *[{"csi": {"driver": DRIVER, "volumeHandle": name}}] * 5,
            {"csi": {"driver": EBS, "volumeHandle": f"vol-{dice.randint(1, 3)}"}},
            {"awsElasticBlockStore": {"volumeID": f"aws://eu-a/vol-{number}"}},
            {"gcePersistentDisk": {"pdName": name}},
            {"cinder": {"volumeID": name}},
            {
                "azureDisk": {
                    "diskName": name,
                    "diskURI": f"/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/disks/{name}",
                    "kind": "Managed",
                }
            },
            {"portworxVolume": {"volumeID": name}},
            {"hostPath": {"path": "/data"}},
        )
        if storage_class != "immediate" and source.keys() & {
            "awsElasticBlockStore",
            "gcePersistentDisk",
            "cinder",
        }:
            # Upstream heeds CSI migration only after choosing such a volume, and may then drop the pod unannounced.
            source = {"csi": {"driver": DRIVER, "volumeHandle": name}}
        spec |= source | {
            "storageClassName": storage_class,
            # No two alike, or the choice between them would be arbitrary.
            "capacity": {"storage": f"{dice.pick(2, 6, 10) * 1024 + number}Mi"},
            "accessModes": dice.pick(
                ["ReadWriteOnce"], *[["ReadWriteOnce", "ReadWriteMany"]] * 3, ["ReadWriteOncePod"]
            ),
        }
        self.objects.append(manifest("v1", "PersistentVolume", name, None, {"labels": labels}, spec=spec))
        return self.objects[-1]

    def _volume_term(self):
        dice = self._dice
        if dice.chance(0.15) and (term := node_term(dice, self._nodes)):
            return term
        places = {HOST: self._nodes, ZONE: ZONES, BETA_ZONE: ZONES}
        key = dice.pick(HOST, ZONE, ZONE, BETA_ZONE)
        expressions = [{"key": key, "operator": "In", "values": dice.some(places[key], 3)}]
        if dice.chance(0.15):
            expressions.append({"key": dice.pick(REGION, BETA_REGION), "operator": "In", "values": ["eu"]})
        return {"matchExpressions": expressions}

    def _inline_disk(self):
        dice = self._dice
        number, mode = dice.randint(1, 2), {"readOnly": dice.chance(0.4)}
        return dice.pick(
            {"awsElasticBlockStore": {"volumeID": f"vol-{number}", **mode}},
            {"gcePersistentDisk": {"pdName": f"disk-{number}", **mode}},
            {
                "iscsi": {
                    "targetPortal": "san.invalid",
                    "iqn": "iqn.2020-01.com.example:a",
                    "lun": number,
                    **mode,
                }
            },
            {
                "rbd": {
                    "monitors": dice.some(["a.invalid", "b.invalid", "c.invalid"]),
                    "image": "data",
                    **mode,
                }
            },
            {"portworxVolume": {"volumeID": f"disk-{number}"}},
            {"csi": {"driver": DRIVER}},
        )

    def _class(self, name):
        dice = self._dice
        allowed = [{"matchLabelExpressions": [{"key": ZONE, "values": dice.some(ZONES)}]}]
        return manifest(
            STORAGE,
            "StorageClass",
            name,
            provisioner=PROVISIONERS[name],
            volumeBindingMode="Immediate" if name == "immediate" else "WaitForFirstConsumer",
            **dice.sometimes(0.35, allowedTopologies=allowed),
        )

    def _csi_node(self, node):
        dice = self._dice
        drivers = [
            {
                "name": name,
                "nodeID": node,
                **dice.sometimes(0.8, allocatable={"count": dice.pick(0, 1, 1, 2, 3, 5)}),
            }
            for name in (
                DRIVER,
                METERED,
                EBS,
                GCE,
                "cinder.csi.openstack.org",
                "disk.csi.azure.com",
                "pxd.portworx.com",
            )
            if dice.chance(0.85)
        ]
        migrated = ",".join(plugin for plugin in IN_TREE_PLUGINS if dice.chance(0.6))
        metadata = {"annotations": {"storage.alpha.kubernetes.io/migrated-plugins": migrated}}
        return manifest(STORAGE, "CSINode", node, None, metadata, spec={"drivers": drivers})

    def _capacity(self):
        dice = self._dice
        topology = dice.pick({}, *({"matchLabels": {ZONE: zone}} for zone in ZONES))
        return manifest(
            STORAGE,
            "CSIStorageCapacity",
            f"capacity-{next(self._numbers)}",
            "red",
            storageClassName="metered",
            **dice.sometimes(0.9, nodeTopology=topology, capacity=dice.pick("2Gi", "6Gi", "1Ti")),
            **dice.sometimes(0.3, maximumVolumeSize=dice.pick("1Gi", "5Gi")),
        )
