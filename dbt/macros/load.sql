{# Runs the load, and makes its counts the model's result. #}
{% macro load_history(history, staged, options) %}
  {# These flags cut the model's input short, which a snapshot would take for deletes. #}
  {% if invocation_args_dict.get('empty') or invocation_args_dict.get('sample') %}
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
  {% set counts = [] %}
  {% for name in ['staged', 'versions_added', 'versions_changed', 'versions_removed', 'deleted', 'duplicates',
                  'skipped', 'rejected'] if result[name] or name in ['staged', 'versions_added', 'deleted'] %}
    {% do counts.append(result[name] ~ ' ' ~ name | replace('versions_', '')) %}
  {% endfor %}
  {% do store_raw_result('main', message='load ' ~ result.load_id ~ ': ' ~ counts | join(', '), code='LOAD',
                         rows_affected=result.versions_added + result.versions_changed + result.versions_removed) %}
  {% do hevo_history.report_surprises(history, result, options) %}
{% endmacro %}

{# dbt shows none of the server's notices and warnings, so this repeats those that the result reveals. #}
{% macro report_surprises(history, result, options) %}
  {% if result.rejected %}
    {% do exceptions.warn(history ~ ": load " ~ result.load_id ~ " set " ~ result.rejected
                          ~ " of its rows aside in hevo.rejects.") %}
  {% endif %}
  {% if result.columns_added and result.columns_missing %}
    {% do exceptions.warn(history ~ " gained " ~ result.columns_added | join(', ') ~ ", and the model lacks "
                          ~ result.columns_missing | join(', ') ~ ". If that is a rename, take load " ~ result.load_id
                          ~ " back with hevo.unload, drop the new column and rename the old one.") %}
  {% endif %}
  {% if options.mode == 'snapshot' and options.max_deleted is none and result.deleted > result.staged
        and result.deleted + result.staged >= 100 %}
    {% do exceptions.warn(history ~ ": load " ~ result.load_id ~ " deleted " ~ result.deleted ~ " records, and had "
                          ~ result.staged ~ " rows. Set max_deleted to refuse or to allow that.") %}
  {% endif %}
{% endmacro %}
