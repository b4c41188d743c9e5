{# The model's options, from its config or its meta, checked before anything is written. #}
{% macro history_options() %}
  {% set meta = config.get('meta') or {} %}
  {% set options = {} %}
  {% for name in ['unique_key', 'mode', 'untracked', 'exclude', 'time_column', 'op_column', 'sequence_column', 'at',
                  'scope', 'max_deleted', 'allow_empty', 'on_error', 'adopt', 'keep_columns'] %}
    {% set value = meta[name] if name in meta else config.get(name) %}
    {% set is_one_column = name in ['unique_key', 'untracked', 'exclude'] and value is string %}
    {% do options.update({name: [value] if is_one_column else value}) %}
  {% endfor %}
  {% do options.update({'mode': options.mode or 'snapshot'}) %}

  {% if not options.unique_key %}
    {% do exceptions.raise_compiler_error("A history needs unique_key: a column's name, or a list of them.") %}
  {% elif options.mode not in ['snapshot', 'changes'] %}
    {% do exceptions.raise_compiler_error("Unknown mode '" ~ options.mode ~ "'. Choose snapshot or changes.") %}
  {% endif %}
  {% for name in ['scope', 'max_deleted', 'allow_empty'] if options.mode == 'changes' and options[name] is not none %}
    {% do exceptions.raise_compiler_error(name ~ " applies to snapshots, and this model has mode='changes'.") %}
  {% endfor %}
  {{ return(options) }}
{% endmacro %}
