"""The money domain: intake, rules, case tools, refunds, escrow and rails."""
