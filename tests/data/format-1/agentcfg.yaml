name: shop
sources: [agents]
secrets: [SHOP_CODE]
store: store.db
protect: [support]
approval: {require: always}
