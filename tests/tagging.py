"""Writes metadata as photo managers do."""

import json
import shutil
import subprocess

import pytest

needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs ExifTool")


def exiftool(*arguments):
    return subprocess.run(["exiftool", "-q", *map(str, arguments)], check=True, capture_output=True).stdout


def write_tags(path, *tags):
    exiftool("-overwrite_original", *tags, path)


def xmp(keywords=(), people=(), extra="", **attributes):
    """A packet. An attribute such as `xmp_Rating` stands for xmp:Rating."""

    def bag(name, items):
        return f"<{name}><rdf:Bag>{''.join(f'<rdf:li>{item}</rdf:li>' for item in items)}</rdf:Bag></{name}>"

    fields = " ".join(f'{name.replace("_", ":")}="{value}"' for name, value in attributes.items())
    return f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
      <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
      <rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
        xmlns:exif="http://ns.adobe.com/exif/1.0/" xmlns:tiff="http://ns.adobe.com/tiff/1.0/"
        xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/"
        xmlns:ext="http://iptc.org/std/Iptc4xmpExt/2008-02-29/" {fields}>
      {bag("dc:subject", keywords)}{bag("ext:PersonInImage", people)}{extra}
      </rdf:Description></rdf:RDF></x:xmpmeta>""".encode()


def region(name, x, y, w, h):
    """The `extra` of a packet with one face, centred on x and y, as Lightroom writes it."""
    return f"""<rs:Regions rdf:parseType="Resource" xmlns:a="http://ns.adobe.com/xmp/sType/Area#"
      xmlns:rs="http://www.metadataworkinggroup.com/schemas/regions/"><rs:RegionList><rdf:Bag><rdf:li>
      <rdf:Description rs:Name="{name}" rs:Type="Face"><rs:Area a:x="{x}" a:y="{y}" a:w="{w}" a:h="{h}"/>
      </rdf:Description></rdf:li></rdf:Bag></rs:RegionList></rs:Regions>"""


def takeout(timestamp, **fields):
    return json.dumps({"photoTakenTime": {"timestamp": str(timestamp)}, **fields}).encode()
