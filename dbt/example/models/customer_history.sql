-- Each run is a snapshot: a changed row gets a new version, and a missing one is closed.
{{ config(materialized='history', unique_key='id', meta={'untracked': ['last_seen']}) }}

select * from {{ ref('customers') }}
