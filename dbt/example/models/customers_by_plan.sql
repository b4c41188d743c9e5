-- Written as if customers had no past. The result has the count of each plan at every instant.
{{ config(materialized='derived_history', unique_key='plan') }}

select plan, count(*) as customers from {{ ref('customer_history') }} group by plan
