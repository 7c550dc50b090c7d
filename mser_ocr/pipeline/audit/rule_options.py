"""The rule options that an OUTPUT remembers, with a copy of each file that they name."""

import io
import logging
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from mser_ocr.compliance.loaders.packs import load_rules
from mser_ocr.compliance.rule import Rule
from mser_ocr.errors import SafetyStop
from mser_ocr.settings import RuleSettings
from mser_ocr.storage.base import compute_hash
from mser_ocr.storage.local import to_uri
from mser_ocr.tables.audit_catalog import read_rules
from mser_ocr.tables.audit_sources import get_latest_audit
from mser_ocr.tables.output import Output

log = logging.getLogger(__name__)
_FILE = "rule_options.json"


@dataclass(frozen=True)
class RuleOptions:
    """A command's options. None selects the remembered value, or else the default."""

    files: list[Path] | None = None
    use_default_pack: bool | None = None
    settings: RuleSettings | None = None


class _StoredOptions(BaseModel):
    files: list[Path] = []
    use_default_pack: bool = True
    settings: RuleSettings = RuleSettings()
    # The SHA-256 of each rule file and of the claim model. It names the copy.
    hashes: dict[Path, str] = {}


@dataclass(frozen=True)
class RuleSet:
    rules: list[Rule]
    _options: _StoredOptions
    _contents: dict[Path, bytes]

    def save_options(self, output: Output) -> None:
        """Makes these options the default of later commands on `output`."""
        hashes = {path: compute_hash(data) for path, data in self._contents.items()}
        options = self._options.model_copy(update={"hashes": hashes})
        if options == _read_options(output):
            return
        for path, data in self._contents.items():
            output.store.create(_get_copy_uri(output, path, hashes[path]), data)
        text = options.model_dump_json(indent=1) + "\n"
        output.store.replace(output.get_uri(_FILE), io.BytesIO(text.encode()))


def load_rule_set(output: Output, options: RuleOptions) -> RuleSet:
    """A remembered file is read again from its path, or from its copy if the path is gone."""
    stored = _read_options(output)
    given: dict[str, object] = {}
    given_paths: list[Path | None] = []
    if options.files is not None:
        given["files"] = files = [path.absolute() for path in options.files]
        given_paths += files
    elif stored.files:
        log.info("Using remembered rule files: %s", ", ".join(map(str, stored.files)))
    if options.use_default_pack is not None:
        given["use_default_pack"] = options.use_default_pack
    if options.settings is not None:
        model = options.settings.claim_model and options.settings.claim_model.absolute()
        given["settings"] = options.settings.model_copy(update={"claim_model": model})
        given_paths.append(model)
    merged = stored.model_copy(update=given)

    with tempfile.TemporaryDirectory(prefix="mser-ocr-") as directory:
        local_paths = {}
        for path in filter(None, [*merged.files, merged.settings.claim_model]):
            local_paths[path] = path
            if path not in given_paths and not path.exists():
                log.info("%s is not on this machine; using its copy in OUTPUT", path)
                copy = output.store.get(_get_copy_uri(output, path, stored.hashes[path]))
                local_paths[path] = Path(tempfile.mkdtemp(dir=directory), path.name)
                local_paths[path].write_bytes(copy.data)
        model = merged.settings.claim_model and local_paths[merged.settings.claim_model]
        rules = load_rules(
            [local_paths[path] for path in merged.files],
            merged.use_default_pack,
            merged.settings.model_copy(update={"claim_model": model}),
        )
        contents = {path: local_path.read_bytes() for path, local_path in local_paths.items()}
    if options.files is None and output.read_json(_FILE) is None:
        _check_format_1_rules(output, rules)
    return RuleSet(rules, merged, contents)


def _check_format_1_rules(output: Output, rules: list[Rule]) -> None:
    """Format 1 remembered no rule files, so leaving them out would hide their hits."""
    audit = get_latest_audit(output)
    if not audit.is_format_1:
        return
    previous_ids = set(read_rules(output, audit.run)["rule"].to_pylist())
    if lost := sorted(previous_ids.difference(rule.id for rule in rules)):
        raise SafetyStop(
            f"the last audit had {len(lost):,} rules that this one lacks, such as {lost[0]!r}, and "
            "its release remembered no rule files. Name them with --rules, or give --forget-rules."
        )


def _read_options(output: Output) -> _StoredOptions:
    return _StoredOptions.model_validate(output.read_json(_FILE) or {})


def _get_copy_uri(output: Output, path: Path, content_hash: str) -> str:
    return output.get_uri(f"rule_files/{content_hash}/{to_uri(path.name)}")
