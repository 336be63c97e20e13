"""What tests of the page's API do again and again."""


def listed(client, view, **filters):
    images, start = [], 0
    while start is not None:
        page = client.get("/images", params={"view": view, "start": start, **filters}).json()
        images, start = images + page["images"], page["next"]
    return {image["name"]: image for image in images}


def label(client, name, text):
    digest = listed(client, "all")[name]["details"]["id"]
    return client.put(f"/labels/{digest}", json={"label": text})


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
