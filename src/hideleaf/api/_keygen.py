"""Make a key."""

from pathlib import Path

from hideleaf.owner.keys import KeygenResult
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.keys import Key
from hideleaf.spec.links import link_check
from hideleaf.spec.output import PathName, write_secret


def keygen(
    output: PathName,
    *,
    key: PathName | None = None,
    certificate: PathName | None = None,
    scope: str | None = None,
) -> KeygenResult:
    """Write a new secret key, readable by its owner only.

    With `key` and `certificate`, derive the link key that two owners share. The other owner gets
    the same one from its own key and your certificate, and no secret is sent.

    Args:
        output: The file to write. An existing one is never replaced.
        key: Your key file from `hideleaf.joint.keygen`.
        certificate: The other owner's `.crt` file.
        scope: A name for the job, which both owners give. Each gives an unrelated link key.

    Example:
        >>> import hideleaf
        >>> hideleaf.keygen("new.key").output.name
        'new.key'
        >>> ours = hideleaf.keygen("ours.key", key="north.key", certificate="south.crt")
        >>> theirs = hideleaf.keygen("theirs.key", key="south.key", certificate="north.crt")
        >>> ours.check == theirs.check
        True
    """
    if key is None and certificate is None and scope is None:
        write_secret(output, Key.generate().file_content())
        return KeygenResult(Path(output))
    if key is None or certificate is None:
        raise HideleafError(
            "to derive a link key, give your `key=` and the other owner's `certificate=`, both "
            "from `hideleaf joint keygen`"
        )
    from hideleaf.joint._link_key import agreed_link_key

    agreed = agreed_link_key(Path(key), Path(certificate), scope or "")
    write_secret(output, agreed.file_content())
    return KeygenResult(Path(output), link_check(agreed))
