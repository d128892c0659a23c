"""Pure functions of policy, receipts, proposal and time. The live path and every offline tool share them."""
