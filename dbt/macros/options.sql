{# The model's options, from its meta or its config, checked before anything is written. #}
{% macro options_named(names) %}
  {% set meta = config.get('meta') or {} %}
  {% set options = {} %}
  {% for name in names %}
    {# In a model's config, on_error is a setting of dbt's own. #}
    {% set value = meta.get(name) if name in meta or name == 'on_error' else config.get(name) %}
    {% set is_one_column = name in ['unique_key', 'untracked', 'exclude', 'optional'] and value is string %}
    {% do options.update({name: [value] if is_one_column else value}) %}
  {% endfor %}
  {% if not options.unique_key %}
    {% do exceptions.raise_compiler_error("A history needs unique_key: a column's name, or a list of them.") %}
  {% endif %}
  {{ return(options) }}
{% endmacro %}

{% macro history_options() %}
  {% set options = hevo_history.options_named([
      'unique_key', 'mode', 'untracked', 'exclude', 'optional', 'time_column', 'time_zone', 'op_column',
      'sequence_column', 'at', 'scope', 'max_deleted', 'allow_empty', 'on_error', 'adopt', 'keep_columns']) %}
  {% do options.update({'mode': options.mode or 'snapshot'}) %}
  {% if options.mode not in ['snapshot', 'changes'] %}
    {% do exceptions.raise_compiler_error("Unknown mode '" ~ options.mode ~ "'. Choose snapshot or changes.") %}
  {% endif %}
  {% for name in ['scope', 'max_deleted', 'allow_empty'] if options.mode == 'changes' and options[name] is not none %}
    {% do exceptions.raise_compiler_error(name ~ " applies to snapshots, and this model has mode='changes'.") %}
  {% endfor %}
  {{ return(options) }}
{% endmacro %}
