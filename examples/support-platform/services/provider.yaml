# yaml-language-server: $schema=../../../schemas/provider.schema.json
kind: Provider
id: main
provider_type: openai
# Dev and staging go through a proxy that has a key of its own. The gateway still needs some text here.
api_key: none
base_url: https://llm-proxy.example.com/v1
environments:
  prod:
    api_key: ${OPENAI_API_KEY}
    base_url: https://api.openai.com/v1
