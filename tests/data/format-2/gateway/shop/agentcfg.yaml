name: "shop"
sources: ["objects.yaml"]
store: "${SHOP_STORE}"
prune: true
ledger: "${SHOP_LEDGER}"
secrets: ["SHOP_CODE", "MAIN_KEY"]
vars: {"CODER_ROOT": "/srv/work/code", "WRITER_ROOT": "/srv/work"}
protect: ["support"]
released: ["agent/billing"]
approval: {"require": "risky", "timeout": "876000h", "risks": ["root-widened"], "emergency": true}
