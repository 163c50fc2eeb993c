from .data import SkeletonData as SkeletonData
from .errors import InputError as InputError
from .inference import Recognizer as Recognizer
from .skeleton import Skeleton as Skeleton
