{# Makes the model's table a history with the model's options. `existing` is what has its name now, if anything. #}
{% macro declare_history(history, existing, staged, options) %}
  {% set settings = {} %}
  {% for name in ['untracked', 'exclude', 'optional', 'time_column', 'time_zone', 'op_column', 'sequence_column']
     if options[name] is not none %}
    {% do settings.update({name: options[name]}) %}
  {% endfor %}

  {% if existing is none %}
    {% set arguments = {'name': history, 'like_table': staged, 'key': options.unique_key} %}
    {% do arguments.update(settings) %}
    {% do hevo_history.query_rows('SELECT ' ~ hevo_history.function_call('create_history', arguments)) %}
    {{ return(none) }}
  {% endif %}

  {% if hevo_history.stored_settings(history) is none %}
    {% if not options.adopt %}
      {% do exceptions.raise_compiler_error(history ~ " exists, and is not a history. If a dbt snapshot filled it, "
                                            ~ "set adopt='dbt'. Otherwise rename or drop it.") %}
    {% endif %}
    {% do hevo_history.query_rows('SELECT ' ~ hevo_history.function_call('adopt', {
        'history': history, 'key': options.unique_key, 'layout': options.adopt,
        'keep_columns': options.keep_columns})) %}
  {% endif %}

  {% set stored = hevo_history.stored_settings(history) %}
  {% if hevo_history.name_set(stored['key']) != hevo_history.name_set(options.unique_key) %}
    {% do exceptions.raise_compiler_error("The key of history " ~ history ~ " is " ~ stored['key'] | join(', ')
                                          ~ ", and cannot change. For another unique_key, make another model.") %}
  {% endif %}
  {# A column that was dropped from the history stays excluded, and is no difference. #}
  {% if 'exclude' in settings %}
    {% set dropped = hevo_history.query_rows('SELECT unnest(dropped_columns) FROM hevo_internal.readable_settings '
                                             ~ 'WHERE history = ' ~ hevo_history.as_literal(history) ~ '::regclass') %}
    {% do settings.update({'exclude': (settings.exclude + dropped | map('first') | list) | unique | list}) %}
  {% endif %}
  {# Only on a difference, since alter_history keeps other loads out. #}
  {% set changes = {} %}
  {% for name, value in settings.items() if hevo_history.name_set(value) != hevo_history.name_set(stored[name]) %}
    {% do changes.update({name: value}) %}
  {% endfor %}
  {% if changes %}
    {% do changes.update({'history': history}) %}
    {% do hevo_history.query_rows('SELECT ' ~ hevo_history.function_call('alter_history', changes)) %}
  {% endif %}
{% endmacro %}

{% macro stored_settings(history) %}
  {% set rows = hevo_history.query_rows('SELECT to_json(h)::text FROM hevo.histories h WHERE history = '
                                        ~ hevo_history.as_literal(history) ~ '::regclass') %}
  {{ return(fromjson(rows[0][0]) if rows else none) }}
{% endmacro %}

{# For comparing: the extension matches names in any case. #}
{% macro name_set(names) %}
  {{ return(([names] if names is string else names or []) | select | map('lower') | sort) }}
{% endmacro %}

{# Unlike run_query, this runs in the model's transaction, and begins it if need be. #}
{% macro query_rows(query) %}
  {% call statement('hevo_history', fetch_result=true) %}{{ query }}{% endcall %}
  {{ return(load_result('hevo_history').table.rows) }}
{% endmacro %}
