-- Each row is a change. They may come in any order, and more than once.
{{ config(materialized='history', unique_key='order_id', meta={'mode': 'changes', 'time_column': 'changed_at'}) }}

select * from {{ ref('order_events') }}
