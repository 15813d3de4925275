<?xml version="1.0" encoding="UTF-8"?>
{% macro layout() -%}
encoding="UTF-8" fieldsTerminatedBy="\t" linesTerminatedBy="\n" fieldsEnclosedBy="" ignoreHeaderLines="1"
{%- endmacro %}
<archive xmlns="http://rs.tdwg.org/dwc/text/" metadata="eml.xml">
  <core rowType="http://rs.tdwg.org/dwc/terms/Event" {{ layout() }}>
    <files><location>event.txt</location></files>
    <id index="0"/>
    {% for term in event_terms %}
    <field index="{{ loop.index0 }}" term="http://rs.tdwg.org/dwc/terms/{{ term }}"/>
    {% endfor %}
  </core>
  <extension rowType="http://rs.tdwg.org/dwc/terms/Occurrence" {{ layout() }}>
    <files><location>occurrence.txt</location></files>
    <coreid index="0"/>
    {% for term in occurrence_terms %}
    <field index="{{ loop.index0 }}" term="http://rs.tdwg.org/dwc/terms/{{ term }}"/>
    {% endfor %}
  </extension>
</archive>
