"""The policy's `[shopify]` section. It has the names of secrets, never their values."""

import re
from datetime import timedelta

from pydantic import field_validator

from sealing.policy import Duration, Flag, Policy, SecretName, Section

# The token goes to this address, so it is a shop's own, or a simulator's on this machine.
_ADDRESS = re.compile(r"https://[a-z0-9][a-z0-9-]*\.myshopify\.com|http://(127\.0\.0\.1|localhost):[0-9]{1,5}")


class ShopifySettings(Section):
    key = "shopify"

    shop: str
    client_id: SecretName = "SHOPIFY_CLIENT_ID"
    client_secret: SecretName = "SHOPIFY_CLIENT_SECRET"
    access_token: SecretName | None = None  # an older app's fixed token, used instead of client credentials
    webhook_secret: SecretName | None = None  # by default, the client secret
    timeout: Duration = timedelta(seconds=15)
    notify: Flag = False  # whether Shopify e-mails the customer too
    restock: Flag = False  # whether a cancellation puts the order's items back in stock

    @field_validator("shop")
    @classmethod
    def _check_shop(cls, shop: str) -> str:
        address = (shop if "://" in shop else f"https://{shop}").lower().rstrip("/")
        if not _ADDRESS.fullmatch(address):
            raise ValueError("give the shop's own address, as in acme.myshopify.com")
        return address


def settings_of(policy: Policy) -> ShopifySettings:
    if (settings := policy.section(ShopifySettings)) is None:
        raise ValueError('shopify.shop: give the shop\'s address, since store.rail is "shopify"')
    return settings
