name: hevo_history
version: 0.3.0
config-version: 2
require-dbt-version: ">=1.8.0"
macro-paths: [macros]
