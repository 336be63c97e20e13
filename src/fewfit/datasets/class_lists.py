"""Which class is in which split of the published benchmarks."""

from functools import cache

# Ravi and Larochelle 2017, by WordNet id.
_MINI_IMAGENET = {
    "train": """
        n01532829 n01558993 n01704323 n01749939 n01770081 n01843383 n01910747 n02074367 n02089867
        n02091831 n02101006 n02105505 n02108089 n02108551 n02108915 n02111277 n02113712 n02120079
        n02165456 n02457408 n02606052 n02687172 n02747177 n02795169 n02823428 n02966193 n03017168
        n03047690 n03062245 n03207743 n03220513 n03337140 n03347037 n03400231 n03476684 n03527444
        n03676483 n03838899 n03854065 n03888605 n03908618 n03924679 n03998194 n04067472 n04243546
        n04251144 n04258138 n04275548 n04296562 n04389033 n04435653 n04443257 n04509417 n04515003
        n04596742 n04604644 n04612504 n06794110 n07584110 n07697537 n07747607 n09246464 n13054560
        n13133613
    """,
    "val": """
        n01855672 n02091244 n02114548 n02138441 n02174001 n02950826 n02971356 n02981792 n03075370
        n03417042 n03535780 n03584254 n03770439 n03773504 n03980874 n09256479
    """,
    "test": """
        n01930112 n01981276 n02099601 n02110063 n02110341 n02116738 n02129165 n02219486 n02443484
        n02871525 n03127925 n03146219 n03272010 n03544143 n03775546 n04146614 n04149813 n04418357
        n04522168 n07613480
    """,
}

# Bertinetto, Henriques, Torr and Vedaldi 2019, by CIFAR-100 name.
_CIFAR_FS = {
    "train": """
        apple aquarium_fish bear bee bottle bowl boy bridge bus can castle caterpillar chair clock
        cloud cockroach couch cup dinosaur dolphin elephant forest girl hamster house kangaroo
        keyboard lawn_mower lion lizard lobster mountain mouse mushroom oak_tree orange orchid
        palm_tree pear pine_tree plate porcupine possum rabbit raccoon ray road seal shrew skunk
        skyscraper snake spider squirrel streetcar sunflower tank tiger train trout tulip turtle
        willow_tree wolf
    """,
    "val": """
        beaver beetle butterfly camel cattle crab crocodile flatfish lamp maple_tree motorcycle
        otter sea shark television tractor
    """,
    "test": """
        baby bed bicycle chimpanzee fox leopard man pickup_truck plain poppy rocket rose snail
        sweet_pepper table telephone wardrobe whale woman worm
    """,
}

# Ren et al. 2018, by position from 0 among the sorted WordNet ids of ImageNet's 1,000 classes.
_TIERED_IMAGENET = {
    "train": """
        10-20 38-48 52-68 97-100 127-146 160-204 281-293 339-355 365-384 399 401-405 409-410 413
        415 417 420 424-426 429-430 432 442 445-449 451 454 456-457 459 461 464 467 471-474 482
        484-487 490 494 497-499 507-510 512-513 522 524 528-531 535 538 541 546 552 554 556 558 566
        568 570 574 576-577 579-580 582-584 587 593-594 596-598 601 604-605 608 610-611 614 616-617
        619 621-625 628 633 635 639 641-642 655 657 662-664 668-669 676-677 683-685 687-689 695
        698-699 704 707 715 722 724 726-727 730-731 735 743-745 747 755 762-764 768-769 772 775-778
        780 783-785 787-788 792 796 805 812 814 822-824 826 832-835 837 841-842 845 848 852-853 855
        858 860 865 869 871 875 879 881 884 889-890 892 895 904-906 913-914 918
    """,
    "val": """
        205-221 398 407-408 423 431 436 453 468 476 479-480 493 495 511 516 520 526-527 532 534 544
        548 550 553 555 559 564 569 571 573 575 589-590 595 600 606 609 620 627 648 651 656 661 665
        675 681 694 703 717 723 734 739 741 746 751 753 758 760 765-766 798 800 803 817 831 843-844
        846 856-857 859 861 864 867 882 886 891 894 897 916
    """,
    "test": """
        0-6 222-250 252 300-326 389-397 421 427 435 438 440 460 463 469 489 504-505 525 551 581 618
        666 716 720 725 737 756 799 825 849 876-877 883 896 898-901 907 912 922-929 933-934 936-961
        963-970 972-980
    """,
}

# The 140, 30 and 30 species of EasyFSL (Bennequin), by the number that starts a folder's name.
_CUB = {
    "train": """
        1-7 10-14 16-19 21-27 29 31-34 36-38 40-43 47-50 53-54 56 58-60 62-63 65 67 69-71 73-75
        77-79 81 83 86-93 95 97-100 102 104-111 114-117 119-120 123-126 129-132 135 138-139 141-144
        146 149 151-154 156-158 160-161 164-167 171 173-175 177 179-192 195-197
    """,
    "val": """
        44 51-52 55 57 61 64 66 68 72 76 80 84 96 113 121 127 136 140 145 150 155 159 162 172 176
        178 198-200
    """,
    "test": """
        8-9 15 20 28 30 35 39 45-46 82 85 94 101 103 112 118 122 128 133-134 137 147-148 163
        168-170 193-194
    """,
}


@cache
def published_splits(benchmark: str) -> dict[str, str]:
    """The split of each class, by `class_key`."""
    if benchmark == "cub":
        return {f"{n:03}": split for split, text in _CUB.items() for n in _numbers(text)}
    if benchmark == "tiered-imagenet":
        from timm.data import ImageNetInfo

        ids = ImageNetInfo().label_names()
        return {ids[n]: split for split, text in _TIERED_IMAGENET.items() for n in _numbers(text)}
    table = {"mini-imagenet": _MINI_IMAGENET, "cifar-fs": _CIFAR_FS}[benchmark]
    return {name: split for split, text in table.items() for name in text.split()}


def class_key(benchmark: str, name: str) -> str:
    """The part of a class's name that the lists go by."""
    return name.partition(".")[0] if benchmark == "cub" else name


def _numbers(ranges: str) -> list[int]:
    ends = [text.split("-") for text in ranges.split()]
    return [number for end in ends for number in range(int(end[0]), int(end[-1]) + 1)]
