{# Values as SQL. dbt passes no parameters, and its own quoting leaves a quote inside a name as it is. #}

{% macro sql_name(relation) %}
  {% set parts = [] %}
  {% for part in ['schema', 'identifier'] %}
    {% set name = relation.path[part] %}
    {% do parts.append('"' ~ name | replace('"', '""') ~ '"' if relation.quote_policy[part] else name) %}
  {% endfor %}
  {{ return(parts | join('.')) }}
{% endmacro %}

{% macro as_literal(value) -%}
  {%- if value is none -%}
    NULL
  {%- elif value is mapping -%}
    {{ hevo_history.as_literal(tojson(hevo_history.as_json_value(value))) }}
  {%- elif value is iterable and value is not string -%}
    ARRAY[{% for item in value %}{{ hevo_history.as_literal(item) }}{{ ', ' if not loop.last }}{% endfor %}]::text[]
  {%- else -%}
    E'{{ value | string | replace('\\', '\\\\') | replace("'", "''") }}'
  {%- endif -%}
{%- endmacro %}

{# YAML reads 2025-01-01 as a date, which JSON lacks. #}
{% macro as_json_value(value) %}
  {% if value is mapping %}
    {% set entries = {} %}
    {% for name, item in value.items() %}{% do entries.update({name: hevo_history.as_json_value(item)}) %}{% endfor %}
    {{ return(entries) }}
  {% elif value is iterable and value is not string %}
    {% set items = [] %}
    {% for item in value %}{% do items.append(hevo_history.as_json_value(item)) %}{% endfor %}
    {{ return(items) }}
  {% endif %}
  {{ return(value if value is none or value is number else value | string) }}
{% endmacro %}

{# A call with named arguments. Those that are none keep their defaults. #}
{% macro function_call(function, arguments) -%}
  hevo.{{ function }}(
  {%- for name, value in arguments.items() if value is not none -%}
    {{ name }} => {{ hevo_history.as_literal(value) }}{{ ', ' if not loop.last }}
  {%- endfor -%}
  )
{%- endmacro %}
