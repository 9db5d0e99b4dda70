"""Lesions outlined or boxed in annotation tools' files, and in tables."""

from clinaudit.imaging.annotations.collection import Annotations, ImageAnnotations
from clinaudit.imaging.annotations.reading import read_annotations

__all__ = ["Annotations", "ImageAnnotations", "read_annotations"]
