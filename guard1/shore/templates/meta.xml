<?xml version="1.0" encoding="UTF-8"?>
<archive xmlns="http://rs.tdwg.org/dwc/text/" metadata="eml.xml">
{% for name, columns in terms.items() %}
  {% set tag = "core" if loop.first else "extension" %}
  <{{ tag }} encoding="UTF-8" fieldsTerminatedBy="\t" linesTerminatedBy="\n" fieldsEnclosedBy="" ignoreHeaderLines="1" rowType="{{ row_types[name] }}">
    <files><location>{{ name }}.txt</location></files>
    <{{ "id" if loop.first else "coreid" }} index="0"/>
    {% for term in columns %}
    <field index="{{ loop.index0 }}" term="{{ term }}"/>
    {% endfor %}
  </{{ tag }}>
{% endfor %}
</archive>
