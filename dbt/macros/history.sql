{# Loads a model's rows into a history, in one transaction with its hooks. It never drops or empties the table. #}
{% materialization history, adapter='postgres' %}
  {% set options = hevo_history.history_options() %}
  {% set history = hevo_history.sql_name(this) %}
  {% set existing = hevo_history.begin_model() %}
  {% if existing is not none and should_full_refresh() %}
    {% do log(this ~ " is a history, which a full refresh keeps.", info=true) %}
  {% endif %}

  {% set has_contract = config.get('contract').enforced %}
  {% if has_contract %}
    {% set staged = hevo_history.stage_under_contract(sql) %}
  {% else %}
    {# As a view, the model's SQL needs no quoting, and its rows are not stored on the way. #}
    {% set staged = 'pg_temp.dbt_model' %}
    {% call statement('staged') %}
      CREATE TEMPORARY VIEW {{ staged }} AS (
        {{ sql }}
      )
    {% endcall %}
  {% endif %}
  {% do hevo_history.declare_history(history, existing, staged, options) %}
  {% if has_contract %}
    {% do hevo_history.check_contracted_types(history) %}
  {% endif %}
  {% do hevo_history.load_history(history, staged, options) %}
  {% call statement('unstaged') %}DROP {{ 'TABLE' if has_contract else 'VIEW' }} {{ staged }}{% endcall %}

  {{ return(hevo_history.finish_model(existing)) }}
{% endmaterialization %}
