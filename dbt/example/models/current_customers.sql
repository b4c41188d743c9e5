select id, name, plan from {{ ref('customer_history') }} where __hevo__is_active
