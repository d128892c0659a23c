"""What refunds and escrow share of Stripe: the account, amounts, sending, and webhooks."""
