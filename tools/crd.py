"""Prints the ShoalJob CRD, made from the definitions in proto/ that the parser works from too."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import Descriptor, FieldDescriptor

from tools.job import ROOT, Json

HEADER = "# Made by `make manifests` from proto/. Do not edit.\n"

SCALARS = {
    FieldDescriptor.TYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.TYPE_DOUBLE: {"type": "number"},
    FieldDescriptor.TYPE_ENUM: {"type": "string"},
    FieldDescriptor.TYPE_INT32: {"type": "integer", "format": "int32"},
    FieldDescriptor.TYPE_INT64: {"type": "integer", "format": "int64"},
    FieldDescriptor.TYPE_STRING: {"type": "string"},
}

# These change with every process or are large, and are served over REST only.
NOT_IN_STATUS = {
    "shoal.pb.JobStatus.Group.members",
    "shoal.pb.JobStatus.Master.pid",
    "shoal.pb.Evaluation.calibration_plots",
    "shoal.pb.Evaluation.segments",
    "shoal.pb.Evaluation.importances",
}

COLUMNS = [
    ("Phase", "string", ".status.phase"),
    ("Workers", "integer", ".status.workers.replicas"),
    ("PS", "integer", ".status.ps.replicas"),
    ("Progress", "string", ".status.progress"),
    ("Version", "integer", ".status.modelVersion"),
    ("Loss", "number", ".status.loss"),
    ("Age", "date", ".metadata.creationTimestamp"),
]

# Only `kubectl get -o wide` has these, since they are empty unless the job trains on a stream.
WIDE_COLUMNS = [
    ("Lag-Records", "integer", ".status.stream.lagRecords"),
    ("Published", "integer", ".status.stream.published.number"),
]

# What no single field can say.
RULES = [
    {
        "rule": "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,48}[a-z0-9])?$')",
        "message": "metadata.name must be at most 50 lower-case letters, digits and hyphens, "
        "begin with a letter and not end with a hyphen",
    },
    {
        "rule": "!has(self.spec.ps.partitions) || self.spec.ps.replicas <= self.spec.ps.partitions",
        "fieldPath": ".spec.ps.replicas",
        "message": "must be at most spec.ps.partitions",
    },
    {
        "rule": "!has(self.spec.ps.autoscale)"
        " || self.spec.ps.autoscale.maxReplicas <= self.spec.ps.?partitions.orValue(4096)"
        " && self.spec.ps.autoscale.maxReplicas <= 4096",
        "fieldPath": ".spec.ps.autoscale.maxReplicas",
        "message": "must be at most spec.ps.partitions, and at most 4096",
    },
    *(
        {
            "rule": f"!has(self.spec.{role}.autoscale)"
            f" || self.spec.{role}.autoscale.?minReplicas.orValue(1)"
            f" <= self.spec.{role}.autoscale.maxReplicas",
            "fieldPath": f".spec.{role}.autoscale.minReplicas",
            "message": "must be at most maxReplicas",
        }
        for role in ("worker", "ps")
    ),
    {
        "rule": "!has(self.spec.worker.autoscale) || has(self.spec.data)",
        "fieldPath": ".spec.worker.autoscale",
        "message": "goes by the records trained, and so needs spec.data",
    },
    {
        "rule": "!has(self.spec.data)"
        " || has(self.spec.data.stream) != (size(self.spec.data.?train.orValue([])) > 0)",
        "fieldPath": ".spec.data.train",
        "message": "give either files here, or spec.data.stream",
    },
    {
        "rule": "!self.spec.?data.?stream.hasValue()"
        " || has(self.spec.data.stream.folder) != has(self.spec.data.stream.kafka)",
        "fieldPath": ".spec.data.stream",
        "message": "needs either folder or kafka",
    },
    # The epochs can only be raised, so this edit could not be undone.
    {
        "rule": "!self.spec.?data.?stream.hasValue() || self.spec.training.epochs == 1",
        "fieldPath": ".spec.training.epochs",
        "message": "a stream trains on each record once",
    },
    {
        "rule": "self.spec.training.epochs == oldSelf.spec.training.epochs || !has(oldSelf.status)"
        " || !has(oldSelf.status.completionTime)"
        " && (oldSelf.spec.suspend || oldSelf.status.?activity.orValue('') != 'stopping')",
        "fieldPath": ".spec.training.epochs",
        "message": "the job has finished; delete it and apply it again, and it trains on from its "
        "output",
    },
]


class Definitions:
    """The messages of proto/, with their comments and their rules."""

    def __init__(self) -> None:
        with tempfile.NamedTemporaryFile() as compiled:
            command = ["protoc", "-I.", "--include_imports", "--include_source_info"]
            subprocess.run(
                [*command, f"-o{compiled.name}", "proto/kubernetes.proto"], cwd=ROOT, check=True
            )
            files = descriptor_pb2.FileDescriptorSet.FromString(Path(compiled.name).read_bytes())
        self.pool: Any = descriptor_pool.DescriptorPool()
        self.comments: dict[str, str] = {}
        for file in files.file:
            self.pool.Add(file)
            self.comments.update(comments_in(file))

    def message(self, name: str) -> Descriptor:
        found: Descriptor = self.pool.FindMessageTypeByName(f"shoal.pb.{name}")
        return found

    def rule(self, field: FieldDescriptor) -> Any:
        extension = self.pool.FindExtensionByName("shoal.pb.rule")
        message_factory.GetMessageClass(extension.message_type)
        options: Any = message_factory.GetMessageClass(extension.containing_type)
        return options.FromString(field.GetOptions().SerializeToString()).Extensions[extension]

    def object_schema(
        self, message: Descriptor, is_input: bool, within: tuple[Descriptor, ...] = ()
    ) -> Json:
        """A schema cannot refer to itself, so a field that leads back `within` is left out."""
        if message.name in ("PodPart", "FreeMap"):
            return {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        fields = [
            field
            for field in message.fields
            if field.full_name not in NOT_IN_STATUS
            and (message not in within or field.message_type not in within)
            and not self.rule(field).flatten
        ]
        is_open = any(self.rule(field).flatten for field in message.fields)
        required = [field.json_name for field in fields if self.rule(field).required]
        properties = {
            field.json_name: self.field_schema(field, is_input, (*within, message))
            for field in fields
        }
        return {
            "type": "object",
            **({"required": required} if required else {}),
            **({"x-kubernetes-preserve-unknown-fields": True} if is_open else {}),
            "properties": properties,
        }

    def field_schema(
        self, field: FieldDescriptor, is_input: bool, within: tuple[Descriptor, ...]
    ) -> Json:
        rule = self.rule(field)
        is_input = is_input and not rule.as_given
        if field.message_type and field.message_type.GetOptions().map_entry:
            values: Any = field.message_type.fields_by_name["value"].message_type
            return {
                "description": self.comments[field.full_name],
                "type": "object",
                "additionalProperties": self.object_schema(values, False),
            }
        if field.message_type:
            schema = self.object_schema(field.message_type, is_input, within)
        else:
            schema = {**SCALARS[field.type], **bounds(rule)}
        if field.enum_type:
            schema["enum"] = [value.name for value in field.enum_type.values]
        if is_list(field):
            schema = {
                "type": "array",
                **({"minItems": 1} if rule.required else {}),
                "items": schema,
            }
        elif is_input and field.has_default_value:
            value = field.default_value
            names = field.enum_type.values_by_number if field.enum_type else None
            schema["default"] = names[value].name if names else plain(value)
        elif is_input and may_be_empty(schema) and not self.rule(field).never_implied:
            schema["default"] = {}  # Or else the defaults within it would not apply.
        return {"description": self.comments[field.full_name], **schema}

    def may_change(self, field: FieldDescriptor) -> bool:
        within = (
            field.message_type.fields
            if field.message_type and not self.rule(field).as_given
            else []
        )
        return self.rule(field).HasField("edit") or any(map(self.may_change, within))

    def add_edit_rules(self, message: Descriptor, schema: Json) -> None:
        """They sit on the parent, since a field's own rules miss its being added or removed."""
        rules = schema["x-kubernetes-validations"] = []
        for field in message.fields:
            name, rule = field.json_name, self.rule(field)
            new, old = f"self.{name}", f"oldSelf.{name}"
            if not self.may_change(field):
                check = f"has({new}) == has({old}) && (!has({new}) || {new} == {old})"
                advice = "cannot be edited; delete the job and apply it again"
            elif rule.edit == rule.UPWARDS and rule.HasField("edit"):
                check, advice = f"!has({old}) || {new} >= {old}", "can only be raised"
            else:
                if field.message_type and not rule.HasField("edit"):
                    self.add_edit_rules(field.message_type, schema["properties"][name])
                continue
            rules.append({"rule": check, "fieldPath": f".{name}", "message": advice})
        if not rules:
            del schema["x-kubernetes-validations"]


def comments_in(file: descriptor_pb2.FileDescriptorProto) -> Iterator[tuple[str, str]]:
    """Each field's full name, with the comment above it."""
    by_path = {tuple(at.path): at.leading_comments for at in file.source_code_info.location}

    def walk(message: Any, scope: str, path: tuple[int, ...]) -> Iterator[tuple[str, str]]:
        name = f"{scope}.{message.name}"
        for i, field in enumerate(message.field):
            if comment := by_path.get((*path, message.FIELD_FIELD_NUMBER, i)):
                yield f"{name}.{field.name}", " ".join(comment.split())
        for i, nested in enumerate(message.nested_type):
            yield from walk(nested, name, (*path, message.NESTED_TYPE_FIELD_NUMBER, i))

    for i, message in enumerate(file.message_type):
        yield from walk(message, file.package, (file.MESSAGE_TYPE_FIELD_NUMBER, i))


def is_list(field: Any) -> bool:
    return bool(field.is_repeated)


def may_be_empty(schema: Json) -> bool:
    return "properties" in schema and "required" not in schema


def plain(value: Any) -> Any:
    """60 and not 60.0."""
    return (
        int(value) if isinstance(value, float) and value.is_integer() and value < 2**53 else value
    )


def bounds(rule: Any) -> Json:
    schema: Json = {}
    for keyword, inclusive, exclusive in (("minimum", "min", "above"), ("maximum", "max", "below")):
        if rule.HasField(inclusive):
            schema[keyword] = plain(getattr(rule, inclusive))
        if rule.HasField(exclusive):
            schema[keyword] = plain(getattr(rule, exclusive))
            schema[f"exclusive{keyword.title()}"] = True
    return schema


def job_schema() -> Json:
    definitions = Definitions()
    spec = definitions.object_schema(definitions.message("JobSpec"), is_input=True)
    definitions.add_edit_rules(definitions.message("JobSpec"), spec)
    status = definitions.object_schema(definitions.message("JobStatus"), is_input=False)
    extra = definitions.object_schema(definitions.message("ClusterStatus"), is_input=False)
    status["properties"] |= extra["properties"]
    return {
        "description": "A training job: a master, parameter servers (ps) and workers, in pods.",
        "type": "object",
        "required": ["spec"],
        "x-kubernetes-validations": RULES,
        "properties": {
            "apiVersion": {"description": "shoal.dev/v1", "type": "string"},
            "kind": {"description": "ShoalJob", "type": "string"},
            "metadata": {"type": "object"},
            "spec": {"description": "What to train, and with what.", **spec},
            "status": {"description": "How it is going. This outlives the pods.", **status},
        },
    }


def crd() -> str:
    scale = {
        "specReplicasPath": ".spec.worker.replicas",
        "statusReplicasPath": ".status.workers.replicas",
        "labelSelectorPath": ".status.selector",
    }
    columns: list[Json] = [{"name": n, "type": t, "jsonPath": p} for n, t, p in COLUMNS]
    columns += [{"name": n, "type": t, "jsonPath": p, "priority": 1} for n, t, p in WIDE_COLUMNS]
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}, "scale": scale},
        "additionalPrinterColumns": columns,
        "schema": {"openAPIV3Schema": job_schema()},
    }
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": "shoaljobs.shoal.dev",
            # Deleting it would delete every job.
            "annotations": {"helm.sh/resource-policy": "keep"},
        },
        "spec": {
            "group": "shoal.dev",
            "scope": "Namespaced",
            "names": {"kind": "ShoalJob", "plural": "shoaljobs", "singular": "shoaljob"},
            "versions": [version],
        },
    }
    return HEADER + yaml.safe_dump(definition, sort_keys=False, width=90)


if __name__ == "__main__":
    print(crd(), end="")
