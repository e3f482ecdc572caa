# The providers that a model's prefix can name. The keys are the fields of `Provider` in providers.py.
openai:
  url: https://api.openai.com/v1
  api: responses
  key_variables: [OPENAI_API_KEY]
  url_variable: OPENAI_BASE_URL
  example: gpt-6.1-terra
  reasons: true
anthropic:
  url: https://api.anthropic.com
  api: anthropic
  key_variables: [ANTHROPIC_API_KEY]
  url_variable: ANTHROPIC_BASE_URL
  example: claude-sonnet-5-5
  reasons: true
  default_cap: 32000
google:
  url: https://generativelanguage.googleapis.com/v1beta/openai
  key_variables: [GEMINI_API_KEY, GOOGLE_API_KEY]
  example: gemini-3.6-flash
  reasons: true
openrouter:
  url: https://openrouter.ai/api/v1
  key_variables: [OPENROUTER_API_KEY]
  example: MAKER/NAME
  reasons: true
  default_cap: 32000
  reports_cost: true
ollama:
  url: http://localhost:11434
  api: ollama
  key_variables: [OLLAMA_API_KEY]
  url_variable: OLLAMA_HOST
  may_cut_prompts: true
