{# Keeps the history of a model's query: derives it, replaces it when the model has changed, or else refreshes it. #}
{% materialization derived_history, adapter='postgres' %}
  {% set options = hevo_history.options_named(['unique_key', 'periods']) %}
  {% set history = hevo_history.sql_name(this) %}
  {% set existing = hevo_history.begin_model() %}
  {% set stored = hevo_history.stored_settings(history) if existing is not none else none %}
  {% if existing is not none and (stored is none or stored['query'] is none) %}
    {% do exceptions.raise_compiler_error(history ~ " exists, and is not a derived history. Rename or drop it.") %}
  {% endif %}
  {% set periods = hevo_history.periods_by_relation(options.periods or {}) %}
  {% set is_unchanged = stored is not none and stored['query'] == sql and (stored['periods'] or {}) == periods
                        and hevo_history.name_set(stored['key']) == hevo_history.name_set(options.unique_key) %}

  {% if existing is not none and hevo_history.is_cut_short() %}
    {% do store_raw_result('main', message='nothing refreshed', code='SKIP', rows_affected=0) %}
  {% elif is_unchanged %}
    {% call statement('main', fetch_result=true) %}
      SELECT to_json(result)::text
      FROM {{ hevo_history.function_call('refresh', {'history': history, 'rebuild': should_full_refresh()}) }} result
    {% endcall %}
    {# Any stale inputs come first. #}
    {% do hevo_history.report_load(fromjson(load_result('main').table.rows[-1][0]), ['versions_added', 'deleted']) %}
  {% else %}
    {# --empty gives each input a LIMIT, which has no meaning over time. #}
    {% set query = sql | replace('where false limit 0', 'where false') if hevo_history.is_cut_short() else sql %}
    {% call statement('main') %}
      SELECT {{ hevo_history.function_call('derive', {'name': history, 'query': query, 'key': options.unique_key,
                                                      'periods': periods, 'replace': true}) }}
    {% endcall %}
    {% do store_raw_result('main', message='derived' if existing is none else 'replaced', code='DERIVE',
                           rows_affected=none) %}
  {% endif %}

  {% if config.get('contract').enforced %}
    {% set staged = hevo_history.stage_under_contract(hevo_history.active_rows_query(history)) %}
    {% do hevo_history.check_contracted_types(history) %}
    {% call statement('unstaged') %}DROP TABLE {{ staged }}{% endcall %}
  {% endif %}
  {{ return(hevo_history.finish_model(existing)) }}
{% endmaterialization %}

{# A model's config cannot call ref(), so an input may go by the name of its model or source table. #}
{% macro periods_by_relation(periods) %}
  {% set relations = {} %}
  {% for id in model.depends_on.nodes %}
    {% set node = graph.nodes.get(id) or graph.sources.get(id) %}
    {% do relations.update({node.name: node.relation_name}) %}
  {% endfor %}
  {% set result = {} %}
  {% for name, range in periods.items() %}{% do result.update({relations.get(name) or name: range}) %}{% endfor %}
  {{ return(result) }}
{% endmacro %}

{% macro active_rows_query(history) %}
  {% set query %}
    SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_catalog.pg_attribute
    WHERE attrelid = {{ hevo_history.as_literal(history) }}::regclass AND attnum > 0 AND NOT attisdropped
      AND NOT starts_with(attname, '__hevo')
  {% endset %}
  {{ return('SELECT ' ~ hevo_history.query_rows(query)[0][0] ~ ' FROM ' ~ history ~ ' WHERE __hevo__is_active') }}
{% endmacro %}
