{# Runs the load, and makes its counts the model's result. #}
{% macro load_history(history, staged, options) %}
  {% if hevo_history.is_cut_short() %}
    {% do store_raw_result('main', message='nothing loaded', code='SKIP', rows_affected=0) %}
    {{ return(none) }}
  {% endif %}

  {% set arguments = {'history': history, 'staged': staged, 'at': options.at, 'on_error': options.on_error,
                      'label': 'dbt ' ~ invocation_id, 'scope': options.scope, 'max_deleted': options.max_deleted,
                      'allow_empty': options.allow_empty} %}
  {# A change that lacks its time is a bad row, and must not pass for the newest. #}
  {% if options.at is none and (options.mode == 'snapshot' or not options.time_column) %}
    {% do arguments.update({'at': hevo_history.query_rows("SELECT to_json(clock_timestamp()) #>> '{}'")[0][0]}) %}
  {% endif %}
  {% call statement('main', fetch_result=true) %}
    SELECT to_json(result)::text
    FROM {{ hevo_history.function_call('load_snapshot' if options.mode == 'snapshot' else 'load', arguments) }} result
  {% endcall %}

  {% set result = fromjson(load_result('main').table.rows[0][0]) %}
  {% do hevo_history.report_load(result, ['staged', 'versions_added', 'deleted']) %}
  {% if result.rejected %}
    {% do exceptions.warn(history ~ ": load " ~ result.load_id ~ " set " ~ result.rejected
                          ~ " of its rows aside in hevo.rejects.") %}
  {% endif %}
{% endmacro %}
