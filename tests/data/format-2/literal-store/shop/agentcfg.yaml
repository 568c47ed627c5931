name: "shop"
sources: ["objects.yaml"]
store: "${SHOP_STORE}"
prune: true
