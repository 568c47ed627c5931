name: "shop"
sources: ["objects.yaml"]
store: "${SHOP_STORE}"
prune: true
ledger: "${SHOP_LEDGER}"
secrets: ["SHOP_CODE"]
