name: "desk"
sources: ["objects.yaml"]
store: "${SHOP_STORE}"
prune: true
approval: {"require": "risky", "timeout": "876000h"}
