"""The specs of the C++ examples."""

import yaml

from tests.e2e.helpers import merged


def example(examples, name, **changes):
    text = (examples / f"{name}.yaml").read_text().replace("build/", f"{examples}/build/")
    return merged(yaml.safe_load(text)["spec"], changes)
