"""A GUI program that writes down its own state: `program.py FILE COLOUR [LEFT]`."""

import json
import os
import sys
import tkinter as tk

path, colour, *rest = sys.argv[1:]
root = tk.Tk()
root.geometry(f"600x400+{rest[0] if rest else 0}+0")
root.configure(background=colour)
state = {"pressed": 0, "shortcuts": 0, "buttons": [], "pointer": None, "pid": os.getpid()}
written = None


def count(name):
    state[name] += 1
    return "break"


def place(widget, x, y, width, height):
    widget.place(x=x, y=y, width=width, height=height)
    return widget


place(tk.Button(root, text="Press", command=lambda: count("pressed")), 0, 0, 200, 50)
text = place(tk.Text(root), 0, 60, 400, 100)
rows = place(tk.Listbox(root), 0, 170, 200, 200)
rows.insert("end", *(f"Row {number}" for number in range(200)))
slider = tk.Scale(root, orient="horizontal", to=100, showvalue=False)
place(slider, 210, 170, 300, 24)
pad = place(tk.Frame(root, background=colour), 400, 250, 200, 150)
for pattern, name in (("Button", "single"), ("Double-Button-1", "double")):
    pad.bind(f"<{pattern}>", lambda e, name=name: state["buttons"].append([name, e.num, e.state]))
root.bind("<Motion>", lambda event: state.update(pointer=[event.x_root, event.y_root]))
text.bind("<Control-Shift-T>", lambda _: count("shortcuts"))


def write():
    global written
    state.update(text=text.get("1.0", "end-1c"), top_row=rows.nearest(0), slider=slider.get())
    if (now := json.dumps(state)) != written:
        with open(f"{path}.new", "w") as file:
            file.write(written := now)
        os.replace(f"{path}.new", path)
    root.after(20, write)


root.wait_visibility()
root.update()
write()
root.mainloop()
