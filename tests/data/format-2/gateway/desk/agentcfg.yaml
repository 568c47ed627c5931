name: "desk"
sources: ["objects.yaml"]
store: "${SHOP_STORE}"
prune: true
ledger: "${SHOP_LEDGER}"
approval: {"require": "risky", "timeout": "876000h", "risks": ["root-widened"], "emergency": true}
