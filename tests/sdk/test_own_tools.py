from counterfoil.mcp.own_tools import OWN, listing_of


def test_a_tool_that_can_cause_or_cancel_an_effect_is_listed_as_destructive():
    destructive = {name for name, tool in OWN.items() if listing_of(tool).annotations.destructive_hint}
    assert destructive == {
        "counterfoil_propose",
        "counterfoil_propose_resolution",
        "counterfoil_redeem",
        "counterfoil_withdraw",
    }
