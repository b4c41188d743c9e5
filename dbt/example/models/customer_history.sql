-- Each run is a snapshot: a changed row gets a new version, and a missing one is closed.
{{ config(materialized='history', unique_key='id', meta={'untracked': ['last_seen'], 'max_deleted': 0.5}) }}

select * from {{ ref('customers') }}
