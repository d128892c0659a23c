from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sealing", "0006_identities"),
    ]

    operations = [
        migrations.AddField(
            model_name="job",
            name="workspace_id",
            field=models.CharField(db_default="", max_length=40),
        ),
        migrations.CreateModel(
            name="FullLane",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("queue", models.CharField(max_length=16)),
                ("workspace_id", models.CharField(max_length=40)),
                ("name", models.CharField(max_length=128)),
                ("seen_at", models.DateTimeField()),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("queue", "workspace_id", "name"), name="one_row_per_lane")
                ],
            },
        ),
    ]
