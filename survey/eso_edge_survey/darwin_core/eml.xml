<?xml version="1.0" encoding="UTF-8"?>
{% set species = publication.scientific_names.values() | join(", ") %}
{% macro party(role) %}
    {% if publication.creator %}
    <{{ role }}>
      <organizationName>{{ publication.creator }}</organizationName>
      {% if publication.email %}
      <electronicMailAddress>{{ publication.email }}</electronicMailAddress>
      {% endif %}
    </{{ role }}>
    {%- endif %}
{% endmacro %}
<eml:eml xmlns:eml="eml://ecoinformatics.org/eml-2.1.1" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
    xsi:schemaLocation="eml://ecoinformatics.org/eml-2.1.1 http://rs.gbif.org/schema/eml-gbif-profile/1.1/eml.xsd"
    packageId="{{ species | urlencode }}/{{ first_day }}/{{ last_day }}" system="http://gbif.org" scope="system" xml:lang="en">
  <dataset>
    <title xml:lang="en">Acoustic survey for {{ species }}, {{ first_day }} to {{ last_day }}{% if is_unverified %} (unverified){% endif %}</title>
{{ party("creator") }}
{{ party("metadataProvider") }}
    <pubDate>{{ today }}</pubDate>
    <language>en</language>
    <abstract>
      <para>Each event is one day of passive acoustic monitoring for one species at one site. Each occurrence that is present is a bout of calling that was detected automatically and confirmed on review. Bouts are not counts of animals. An occurrence that is absent marks a day on which the detector found no bout, or review rejected all. Days whose outcome is unknown are left out.</para>
      {% for paragraph in methods %}
      <para>{{ paragraph }}</para>
      {% endfor %}
      {% if not publication.has_exact_coordinates %}
      <para>Coordinates are rounded to a grid of about 10 km, and the names of sites are withheld.</para>
      {% endif %}
    </abstract>
    {% if license_url %}
    <intellectualRights>
      <para>These data may be used under <ulink url="{{ license_url }}"><citetitle>{{ publication.license }}</citetitle></ulink>.</para>
    </intellectualRights>
    {% endif %}
    <coverage>
      <temporalCoverage>
        <rangeOfDates>
          <beginDate><calendarDate>{{ first_day }}</calendarDate></beginDate>
          <endDate><calendarDate>{{ last_day }}</calendarDate></endDate>
        </rangeOfDates>
      </temporalCoverage>
      <taxonomicCoverage>
        {% for name in publication.scientific_names.values() %}
        <taxonomicClassification><taxonRankValue>{{ name }}</taxonRankValue></taxonomicClassification>
        {% endfor %}
      </taxonomicCoverage>
    </coverage>
{{ party("contact") }}
  </dataset>
</eml:eml>
