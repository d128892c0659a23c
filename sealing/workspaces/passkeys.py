"""Enrolling and removing a person's passkeys.

Whoever has stolen a login must not be able to add a key to it. So only a person's first passkey is taken on the word
of their login. Each later one needs the signature of a key that they have, or a reset by somebody else.
"""

from datetime import timedelta

import webauthn
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from django.contrib.auth.models import User
from django.utils import timezone
from webauthn import helpers
from webauthn.helpers import structs
from webauthn.helpers.exceptions import WebAuthnException

from counterfoil.canonical import Json
from counterfoil.limits import MAX_PASSKEYS
from counterfoil.passkeys import ENROLLED, REMOVED, from_base64url, to_base64url
from ledger import streams
from ledger.models import Event
from ledger.streams import Stream
from sealing.ids import new_id
from sealing.models import Passkey
from sealing.refusals import Conflict, Forbidden, Malformed, NotFound
from sealing.rows import change, create
from sealing.workspaces import actors, assertions, offboarding
from sealing.workspaces.actors import Actor, Role, ledger_name

RESET = "passkey.reset"
UNRECORDED = frozenset({"label", "sign_count", "used_at"})
# Long enough to find a phone and scan a code.
TIMEOUT = timedelta(minutes=5)
_MAX_ID_BYTES = 1023  # as WebAuthn says


def creation_options(user: User, challenge: bytes) -> Json:
    """For `PublicKeyCredential.parseCreationOptionsFromJSON`."""
    known = assertions.live_keys(user.pk).values_list("credential_id", flat=True)
    options = webauthn.generate_registration_options(
        rp_id=assertions.rp_id(),
        rp_name="Counterfoil",
        user_name=user.username,
        challenge=challenge,
        timeout=TIMEOUT // timedelta(milliseconds=1),
        exclude_credentials=[structs.PublicKeyCredentialDescriptor(from_base64url(id)) for id in known],
        authenticator_selection=structs.AuthenticatorSelectionCriteria(
            resident_key=structs.ResidentKeyRequirement.REQUIRED,
            user_verification=structs.UserVerificationRequirement.REQUIRED,
        ),
    )
    return helpers.options_to_json_dict(options)


def read_credential(credential: Json, challenge: bytes) -> dict[str, Json]:
    """The columns of the key that a browser has just made. Nothing is stored until `enrol`."""
    try:
        made = webauthn.verify_registration_response(
            credential=credential,
            expected_challenge=challenge,
            expected_rp_id=assertions.rp_id(),
            expected_origin=assertions.origins(),
            require_user_verification=True,
        )
        decoded = helpers.decode_credential_public_key(made.credential_public_key)
        key = helpers.decoded_public_key_to_cryptography(decoded)
        if len(made.credential_id) > _MAX_ID_BYTES:
            raise ValueError
    except (WebAuthnException, LookupError, TypeError, ValueError, AttributeError):
        raise Malformed("That passkey was not made for this page. Try again.", "bad_passkey") from None
    return {
        "credential_id": to_base64url(made.credential_id),
        "public_key": to_base64url(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)),
        "sign_count": made.sign_count,
    }


def needs_endorsement(user: User) -> bool:
    events = Event.objects.filter(stream=ledger_name(user.pk), kind__in=(ENROLLED, RESET))
    return events.order_by("-seq").values_list("kind", flat=True).first() == ENROLLED


def endorsement_claims(user: User, credential: dict[str, Json]) -> dict[str, Json]:
    return {"purpose": "enrol", "person": ledger_name(user.pk), "public_key": credential["public_key"]}


def enrol(*, user: User, credential: dict[str, Json], label: str, endorsement: Json = None) -> Passkey:
    """`credential` is from `read_credential`, and `endorsement` is an answer to `endorsement_claims`."""
    with streams.writing(ledger_name(user.pk)) as stream:
        data = {}
        if needs_endorsement(user):
            if not endorsement:
                raise Forbidden("passkey_required", "Confirm the new passkey with one that you already have.")
            data["signed"] = assertions.accept(endorsement, endorsement_claims(user, credential), user_id=user.pk)
        if Passkey.objects.filter(credential_id=credential["credential_id"]).exists():
            raise Conflict("bad_passkey", "That passkey has been added before.")
        if assertions.live_keys(user.pk).count() >= MAX_PASSKEYS:
            raise Conflict("bad_passkey", f"A person may have {MAX_PASSKEYS} passkeys. Remove one first.")
        key = Passkey(id=new_id("psk"), user=user, rp_id=assertions.rp_id(), label=label, **credential)
        key.created_at = timezone.now()
        create(stream, key, ENROLLED, actor=ledger_name(user.pk), unrecorded=UNRECORDED, data=data)
    return key


def remove(*, user: User, id: str) -> None:
    """Remove one's own key. This needs no signature, so that a lost device can be shut out at once."""
    with streams.writing(ledger_name(user.pk)) as stream:
        if (key := user.passkeys.filter(id=id, removed_at=None).first()) is None:
            raise NotFound("passkey")
        _remove(stream, key, ledger_name(user.pk))
        offboarding.end_sessions(user, passkey=key.id)


def reset(*, user: User, actor: Actor) -> None:
    """For someone who has lost every device: remove their keys, end their logins, and let them enrol a first again."""
    require_may_reset(user, actor)
    with streams.writing(ledger_name(user.pk)) as stream:
        for key in user.passkeys.filter(removed_at=None):
            _remove(stream, key, str(actor))
        stream.append(RESET, actor=str(actor), subject=ledger_name(user.pk))
        offboarding.end_sessions(user)


def require_may_reset(user: User, actor: Actor) -> None:
    actor.require(Role.OPERATOR)
    if actor.user_id is None:  # the command line
        return
    if actor.user_id == user.pk:
        raise Forbidden("self_reset", "Nobody resets their own passkeys. Ask another operator.")
    # The keys sign in each of the person's workspaces.
    operator, theirs = User.objects.get(pk=actor.user_id), list(actors.workspaces_of(user))
    if actor.workspace not in theirs or any(Role.OPERATOR not in actors.roles_of(operator, each) for each in theirs):
        detail = "Only an operator of all this person's workspaces, or the command line, can reset their passkeys."
        raise Forbidden("wrong_role", detail)


def _remove(stream: Stream, key: Passkey, actor: str) -> None:
    change(stream, key, REMOVED, actor=actor, columns={"removed_at": timezone.now()})
